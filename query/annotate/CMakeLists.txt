pkg_check_modules(ANNOTATE REQUIRED IMPORTED_TARGET capstone libzstd)

add_library(mp_annotate STATIC
  annotate.c costs.c dependencies.c disassembly.c files.c highlight.c instruction_length.c listing.c
  source_view.c subject.c timings.c)
target_link_libraries(mp_annotate PUBLIC mp_analysis PkgConfig::JANSSON PRIVATE mp_symbols PkgConfig::ANNOTATE)
