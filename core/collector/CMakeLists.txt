pkg_check_modules(EMBEDDING REQUIRED IMPORTED_TARGET libzstd)
add_library(mp_collector STATIC
  accounts.c
  apply.c
  blocks.c
  collector.c
  cpu/address_spaces.c
  cpu/perf_events.c
  cpu/perf_record.c
  cpu/sample_stack.c
  cpu/sampler.c
  embedding.c
  exit_status.c
  frames.c
  growth.c
  gpu.c
  gpu_clock.c
  heap.c
  intake.c
  ledger.c
  maps.c
  memory/forks.c
  memory/layout.c
  memory/mappings.c
  memory/remote.c
  memory/rss.c
  memory/survey.c
  modules.c
  names.c
  notes.c
  options.c
  origins.c
  problems.c
  processes.c
  requests.c
  ring_reader.c
  scan/block_index.c
  scan/graph.c
  scan/roots.c
  scan/scan.c
  scan/threads.c
  stacks.c
  sweep.c
  table.c
  tasks.c
  timebase.c
  timeline.c
  tracked.c
  tree.c
  trend.c
  zones.c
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
