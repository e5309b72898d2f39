file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(mp_stacks STATIC ${sources})
target_link_libraries(mp_stacks PUBLIC mp_base mp_store mp_symbols)
# Until core/base lists them itself.
target_sources(mp_base PRIVATE ../base/seccomp.c ../base/worker.c)
