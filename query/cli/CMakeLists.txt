# These need libraries that take long to load, so they are in a program of their own.
set(heavy_sources full_main.c commands/annotate.c commands/generate.c commands/push.c
  commands/serve.c commands/symbolize.c
  commands/view.c describe/man.c
  describe/shells.c)
file(GLOB light_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c commands/*.c)
list(REMOVE_ITEM light_sources main.c ${heavy_sources})
add_library(mp_light_commands OBJECT ${light_sources})
target_link_libraries(mp_light_commands PUBLIC mp_analysis mp_export mp_tables mp_wire)
# For the shim; see install.c.
target_link_options(mp_light_commands INTERFACE LINKER:--export-dynamic-symbol=memprof_is_own_command)

add_executable(memprof main.c)
target_link_libraries(memprof PRIVATE mp_light_commands)
target_link_options(memprof PRIVATE LINKER:--as-needed)
install(TARGETS memprof DESTINATION bin)

add_executable(memprof_full ${heavy_sources})
target_link_libraries(memprof_full PRIVATE mp_light_commands mp_annotate mp_monitor mp_push mp_server mp_symbolize)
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
