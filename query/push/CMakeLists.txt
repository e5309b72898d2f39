pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)

add_library(memprof_http_client MODULE http_client.c)
target_link_libraries(memprof_http_client PRIVATE PkgConfig::CURL)
set_target_properties(memprof_http_client PROPERTIES
  PREFIX "" OUTPUT_NAME http_client LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/memprof)
install(TARGETS memprof_http_client LIBRARY DESTINATION lib/memprof)

add_library(mp_push STATIC clickhouse.c delivery.c gzip.c pusher.c spool.c)
target_link_libraries(mp_push PUBLIC mp_monitor PRIVATE PkgConfig::DEFLATE ${CMAKE_DL_LIBS})
add_dependencies(mp_push memprof_http_client)
mp_embed_text(mp_push fleet_schema.sql)
install(FILES fleet_schema.sql DESTINATION share/memprof/clickhouse)
install(DIRECTORY queries DESTINATION share/memprof/clickhouse)
