add_executable(memprof
  chart.c
  child.c
  command.c
  main.c
  preload.c
  sections.c
  site_list.c
  commands/annotate.c
  commands/check.c
  commands/control.c
  commands/diff.c
  commands/expand.c
  commands/export.c
  commands/frames.c
  commands/generate.c
  commands/growth.c
  commands/histogram.c
  commands/leaks.c
  commands/peak.c
  commands/pools.c
  commands/query.c
  commands/report.c
  commands/rss.c
  commands/run.c
  commands/temporary.c
  commands/top.c
  commands/view.c
  commands/watch.c
  commands/zones.c
  describe/man.c
  describe/shells.c
)
target_link_libraries(memprof PRIVATE mp_analysis mp_annotate mp_export mp_server mp_tables mp_wire)
install(TARGETS memprof DESTINATION bin)

mp_embed_text(memprof describe/manual.1 describe/completion.bash)
# The command describes itself, so a cross build has these only if it has an emulator.
function(install_generated what folder name)
  add_custom_command(OUTPUT ${what}/${name}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${what}
    COMMAND memprof generate ${what} > ${what}/${name}
    DEPENDS memprof)
  add_custom_target(memprof_${what} ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${what}/${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${what}/${name} DESTINATION share/${folder})
endfunction()
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_generated(man man/man1 memprof.1)
  install_generated(bash bash-completion/completions memprof)
  install_generated(zsh zsh/site-functions _memprof)
endif()
