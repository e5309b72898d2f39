file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(mp_stacks STATIC ${sources})
target_link_libraries(mp_stacks PUBLIC mp_base mp_store mp_symbols)
