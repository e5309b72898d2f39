pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdeflate libdw libelf liblzma libzstd)
find_library(LIBIBERTY iberty REQUIRED)

add_library(mp_symbols STATIC
  code.c data_index.c data_symbols.c debug_dirs.c debug_file.c debug_info.c die_names.c elf_file.c extents.c globs.c
  go_table.c inlining.c line_table.c mangling.c module.c names.c perf_map.c perf_map_file.c plain_symbols.c
  pool_rules.c source_file.c split_units.c symbol_table.c type_members.c type_names.c types.c unwind_tables.c
  variables.c wrappers.c)
target_link_libraries(mp_symbols PUBLIC PkgConfig::GLIB PRIVATE PkgConfig::LIBDW ${LIBIBERTY} ${CMAKE_DL_LIBS})
