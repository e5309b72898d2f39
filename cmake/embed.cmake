# Compiles files into a target: a.b becomes `const char mp_a_b[]`, with a NUL added, and `mp_a_b_bytes`.
function(mp_embed_text target)
  foreach(path IN LISTS ARGN)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER mp_${name} name)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} hex HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
    file(CONFIGURE OUTPUT ${name}.c CONTENT [[
      const char @name@[] = "@escaped@";
      const unsigned long @name@_bytes = sizeof @name@ - 1;]] @ONLY)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  endforeach()
endfunction()
