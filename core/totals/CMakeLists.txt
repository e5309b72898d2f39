file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(mp_totals STATIC ${sources})
target_link_libraries(mp_totals PUBLIC mp_base mp_growth mp_stacks mp_store)

# Adding to both halves of an amount at once has to wait for the earlier stores to each of them.
target_compile_options(mp_totals PUBLIC -fno-tree-slp-vectorize)
