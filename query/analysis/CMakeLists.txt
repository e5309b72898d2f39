file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(mp_analysis STATIC ${sources})
target_link_libraries(mp_analysis PUBLIC mp_tables mp_text PkgConfig::JANSSON m PRIVATE mp_growth mp_symbols)
