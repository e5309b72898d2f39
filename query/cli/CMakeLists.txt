add_executable(memprof
  chart.c
  child.c
  command.c
  main.c
  preload.c
  sections.c
  site_list.c
  commands/annotate.c
  commands/control.c
  commands/expand.c
  commands/frames.c
  commands/histogram.c
  commands/leaks.c
  commands/peak.c
  commands/pools.c
  commands/query.c
  commands/report.c
  commands/run.c
  commands/temporary.c
  commands/top.c
  commands/view.c
  commands/watch.c
  commands/zones.c
)
target_link_libraries(memprof PRIVATE mp_analysis mp_annotate mp_export mp_server mp_tables mp_wire)
install(TARGETS memprof DESTINATION bin)
