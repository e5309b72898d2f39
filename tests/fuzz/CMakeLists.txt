# mp_add_fuzzer(NAME LIBRARY...) builds NAME.c into fuzz/NAME. Seed inputs, if any, lie in seeds/NAME/.
function(mp_add_fuzzer name)
  add_executable(fuzz_${name} ${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
endfunction()

mp_add_fuzzer(pool_rules mp_symbols)
mp_add_fuzzer(suppressions mp_analysis)
mp_add_fuzzer(chunks mp_store)
mp_add_fuzzer(packed_rows mp_store)
mp_add_fuzzer(ring mp_collector)
mp_add_fuzzer(blocks mp_collector)
mp_add_fuzzer(mangling mp_symbols)
mp_add_fuzzer(perf_map mp_symbols)
mp_add_fuzzer(go_table mp_symbols)
mp_add_fuzzer(type_names mp_symbols)
