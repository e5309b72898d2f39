file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(mp_growth STATIC ${sources})
target_link_libraries(mp_growth PUBLIC mp_store m)
