add_library(mp_export STATIC
  chrome.c
  export.c
  html.c
  output.c
  trace_writer.c
)
target_link_libraries(mp_export PUBLIC mp_analysis mp_server)
