add_library(mp_analysis STATIC
  blocks.c
  call_tree.c
  frames.c
  histogram.c
  leaks.c
  notices.c
  peak.c
  pools.c
  scope.c
  sql.c
  stacks.c
  suppressions.c
  temporary.c
  totals.c
  window.c
  zone_tree.c
)
target_link_libraries(mp_analysis PUBLIC mp_tables mp_text m)
