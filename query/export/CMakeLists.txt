pkg_check_modules(PPROF REQUIRED IMPORTED_TARGET libprotobuf-c zlib)
find_program(PROTOC_C protoc-c REQUIRED)
add_custom_command(OUTPUT profile.pb-c.c profile.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. profile.proto
  DEPENDS profile.proto)

add_library(mp_export STATIC
  chrome.c
  export.c
  flamegraph.c
  folded.c
  heap_profile.c
  html.c
  massif.c
  output.c
  pprof.c
  pprof_writer.c
  profile.pb-c.c
  trace_writer.c
  tree.c
)
target_link_libraries(mp_export PUBLIC mp_analysis mp_server PRIVATE PkgConfig::PPROF)
target_include_directories(mp_export SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
mp_embed_text(mp_export flamegraph.js)
