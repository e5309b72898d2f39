# The libraries have a folder of their own, so that they take the place of Tracy's only where that is asked for.
set(folder lib/memprof/tracy)
foreach(kind SHARED STATIC)
  add_library(tracy_client_${kind} ${kind} client.c)
  set_target_properties(tracy_client_${kind} PROPERTIES OUTPUT_NAME TracyClient
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  # Like the shim, they run inside other programs.
  target_compile_options(tracy_client_${kind} PRIVATE -O2 -fno-sanitize=all)
  target_link_options(tracy_client_${kind} PRIVATE -fno-sanitize=all)
  install(TARGETS tracy_client_${kind} DESTINATION ${folder})
endforeach()
install(FILES TracyConfig.cmake TracyConfigVersion.cmake DESTINATION ${folder})
