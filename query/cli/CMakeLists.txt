add_library(mp_light_commands OBJECT
  chart.c
  child.c
  command.c
  install.c
  preload.c
  sections.c
  site_list.c
  commands/check.c
  commands/control.c
  commands/diff.c
  commands/expand.c
  commands/export.c
  commands/frames.c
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
  commands/watch.c
  commands/zones.c
)
target_link_libraries(mp_light_commands PUBLIC mp_analysis mp_export mp_tables mp_wire)

add_executable(memprof main.c)
target_link_libraries(memprof PRIVATE mp_light_commands)
target_link_options(memprof PRIVATE LINKER:--as-needed)
install(TARGETS memprof DESTINATION bin)

add_executable(memprof_full
  full_main.c
  commands/annotate.c
  commands/generate.c
  commands/view.c
  describe/man.c
  describe/shells.c
)
target_link_libraries(memprof_full PRIVATE mp_light_commands mp_annotate mp_server)
set_target_properties(memprof_full PROPERTIES
  OUTPUT_NAME full RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/memprof)
install(TARGETS memprof_full DESTINATION lib/memprof)
add_dependencies(memprof memprof_full)

mp_embed_text(memprof_full describe/manual.1 describe/completion.bash)
# The command describes itself, so a cross build has these only if it has an emulator.
function(install_generated what folder name)
  add_custom_command(OUTPUT ${what}/${name}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${what}
    COMMAND memprof_full generate ${what} > ${what}/${name}
    DEPENDS memprof_full)
  add_custom_target(memprof_${what} ALL DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${what}/${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${what}/${name} DESTINATION share/${folder})
endfunction()
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_generated(man man/man1 memprof.1)
  install_generated(bash bash-completion/completions memprof)
  install_generated(zsh zsh/site-functions _memprof)
endif()
