add_executable(read_maps read_maps.c)
target_link_libraries(read_maps PRIVATE mp_collector)
set_target_properties(read_maps PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
