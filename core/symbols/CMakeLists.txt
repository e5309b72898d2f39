pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf zlib)
find_library(LIBIBERTY iberty REQUIRED)

add_library(mp_symbols STATIC
  code.c debug_file.c debug_info.c die_names.c elf_file.c extents.c frame_rules.c globs.c line_table.c
  mangling.c module.c names.c pool_rules.c source_file.c symbol_table.c wrappers.c)
target_link_libraries(mp_symbols PUBLIC PkgConfig::GLIB PRIVATE PkgConfig::LIBDW ${LIBIBERTY} ${CMAKE_DL_LIBS})
