# Sets `variable` to the file's bytes as a C string literal. A change to the file configures the build again.
function(mp_read_as_literal variable path)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
  set(${variable} "\"${escaped}\"" PARENT_SCOPE)
endfunction()

# Compiles files into a target: a.b becomes `const char mp_a_b[]`, with a NUL added, and `mp_a_b_bytes`.
function(mp_embed_text target)
  foreach(path IN LISTS ARGN)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER mp_${name} name)
    mp_read_as_literal(literal ${path})
    file(CONFIGURE OUTPUT ${name}.c CONTENT [[
      const char @name@[] = @literal@;
      const unsigned long @name@_bytes = sizeof @name@ - 1;]] @ONLY)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  endforeach()
endfunction()
