pkg_check_modules(EMBEDDING REQUIRED IMPORTED_TARGET libzstd)
add_library(mp_collector STATIC
  collector.c
  cpu/address_spaces.c
  cpu/perf_events.c
  cpu/perf_record.c
  cpu/sample_stack.c
  cpu/sampler.c
  embedding.c
  intake/intake.c
  intake/modules.c
  intake/origins.c
  intake/ring_reader.c
  intake/timebase.c
  ledger/accounts.c
  ledger/apply.c
  ledger/blocks.c
  ledger/frames.c
  ledger/gpu.c
  ledger/gpu_clock.c
  ledger/growth.c
  ledger/heap.c
  ledger/ledger.c
  ledger/names.c
  ledger/notes.c
  ledger/problems.c
  ledger/processes.c
  ledger/stacks.c
  ledger/sweep.c
  ledger/timeline.c
  ledger/tracked.c
  ledger/trend.c
  ledger/zones.c
  memory/forks.c
  memory/layout.c
  memory/mappings.c
  memory/remote.c
  memory/rss.c
  memory/survey.c
  options.c
  requests.c
  scan/block_index.c
  scan/graph.c
  scan/roots.c
  scan/scan.c
  scan/threads.c
  system/exit_status.c
  system/maps.c
  system/tasks.c
  table.c
  tree.c
)
target_link_libraries(mp_collector PUBLIC mp_store mp_symbols mp_units mp_wire PkgConfig::GLIB Threads::Threads m)
target_link_libraries(mp_collector PRIVATE PkgConfig::EMBEDDING)

add_executable(collector main.c)
target_link_libraries(collector PRIVATE mp_collector)
# A sanitizer brings its own allocator.
if(NOT MEMPROF_SANITIZE)
  pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(collector PRIVATE PkgConfig::JEMALLOC)
endif()
set_target_properties(collector PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/memprof)
install(TARGETS collector RUNTIME DESTINATION lib/memprof)
