file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(mp_totals STATIC ${sources})
target_link_libraries(mp_totals PUBLIC mp_base mp_growth mp_stacks mp_store)
