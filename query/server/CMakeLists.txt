set(viewer ${PROJECT_SOURCE_DIR}/viewer)
file(GLOB assets CONFIGURE_DEPENDS
  ${viewer}/*.html ${viewer}/*.js ${viewer}/styles/*.css
  ${viewer}/holders/*.js ${viewer}/lib/*.js ${viewer}/source/*.js ${viewer}/timeline/*.js ${viewer}/views/*.js
  ${PROJECT_SOURCE_DIR}/docs/cookbook.md
)
foreach(asset IN LISTS assets)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${asset})
  mp_read_as_literal(text ${asset})
  string(APPEND asset_rows "{\"${path}\", ${text}},\n")
endforeach()
file(CONFIGURE OUTPUT asset_table.c CONTENT [[
  #include "query/server/assets.h"
  const struct mp_asset mp_assets[] = {@asset_rows@ {0}};]] @ONLY)

add_library(mp_server STATIC
  api/blocks.c
  api/callers.c
  api/console.c
  api/frame_bars.c
  api/holders.c
  api/overview.c
  api/source.c
  api/stacks.c
  api/status.c
  api/timeline.c
  api/window.c
  api/zones.c
  ${CMAKE_CURRENT_BINARY_DIR}/asset_table.c
  assets.c
  cache.c
  http.c
  json.c
  report.c
  request.c
  routes.c
  sites.c
  table.c
  watch.c
)
target_link_libraries(mp_server PUBLIC mp_analysis mp_annotate PRIVATE mp_http)
