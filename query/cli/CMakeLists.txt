add_executable(memprof
  child.c
  command.c
  main.c
  preload.c
  commands/control.c
  commands/expand.c
  commands/query.c
  commands/run.c
)
target_link_libraries(memprof PRIVATE mp_analysis mp_tables mp_wire)
install(TARGETS memprof DESTINATION bin)
