pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)

set(viewer ${PROJECT_SOURCE_DIR}/viewer)
file(GLOB assets CONFIGURE_DEPENDS
  ${viewer}/*.html ${viewer}/*.js ${viewer}/styles/*.css
  ${viewer}/lib/*.js ${viewer}/source/*.js ${viewer}/timeline/*.js ${viewer}/views/*.js
  ${PROJECT_SOURCE_DIR}/docs/cookbook.md
)
add_custom_command(
  OUTPUT asset_table.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${assets}" -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=asset_table.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${assets} embed.cmake
  VERBATIM
)

add_library(mp_server STATIC
  api/blocks.c
  api/console.c
  api/source.c
  api/stacks.c
  api/summary.c
  api/timeline.c
  api/zones.c
  asset_table.c
  assets.c
  cache.c
  http.c
  json.c
  report.c
  request.c
  routes.c
  watch.c
)
target_link_libraries(mp_server PUBLIC mp_analysis mp_annotate PRIVATE PkgConfig::MICROHTTPD)
