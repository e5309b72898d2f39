pkg_check_modules(EMBEDDING REQUIRED IMPORTED_TARGET libzstd)
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources session/main.c)
add_library(mp_collector STATIC ${sources})
target_link_libraries(mp_collector PUBLIC mp_totals mp_units mp_wire Threads::Threads m)
target_link_libraries(mp_collector PRIVATE PkgConfig::EMBEDDING)

# Adding to two counters at once has to wait for an earlier store to one of them.
set_source_files_properties(ledger/apply.c PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)

add_executable(collector session/main.c)
target_link_libraries(collector PRIVATE mp_collector)
# A sanitizer brings its own allocator.
if(NOT MEMPROF_SANITIZE AND NOT MEMPROF_SANITIZE_THREADS)
  pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(collector PRIVATE PkgConfig::JEMALLOC)
endif()
set_target_properties(collector PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/memprof)
install(TARGETS collector RUNTIME DESTINATION lib/memprof)
