# Makes a copy of a shared library a hidden part of `target`. private_library.c explains the two prefixes.
function(mp_link_private_library target library exports imports)
  set(source ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/private_library.c)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/private_library)
  set(compiler ${CMAKE_C_COMPILER})
  if(CMAKE_CROSSCOMPILING)
    set(compiler cc)
  endif()
  add_custom_command(OUTPUT ${stem}.s ${stem}.ld ${stem}.o DEPENDS ${source} ${library} VERBATIM
                     COMMAND ${compiler} -o ${stem} ${source}
                     COMMAND ${stem} ${library} ${exports} ${imports} ${stem}.s ${stem}.ld
                     COMMAND ${CMAKE_C_COMPILER} -c -o ${stem}.o ${stem}.s)
  target_sources(${target} PRIVATE ${stem}.o)
  target_link_options(${target} PRIVATE -fuse-ld=bfd LINKER:-T,${stem}.ld)
endfunction()
