add_executable(merge_rings merge_rings.c)
target_link_libraries(merge_rings PRIVATE mp_collector)
set_target_properties(merge_rings PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
