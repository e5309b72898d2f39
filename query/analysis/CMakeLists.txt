add_library(mp_analysis STATIC
  address_map.c
  blocks.c
  call_tree.c
  curves.c
  flows.c
  frames.c
  histogram.c
  leaks.c
  neighbours.c
  notices.c
  peak.c
  pools.c
  scope.c
  series.c
  spans.c
  sql.c
  stacks.c
  suppressions.c
  temporary.c
  totals.c
  window.c
  zone_index.c
  zone_search.c
  zone_tree.c
)
target_link_libraries(mp_analysis PUBLIC mp_tables mp_text m)
