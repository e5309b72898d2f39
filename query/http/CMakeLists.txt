pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd)
add_library(mp_http STATIC http.c)
target_link_libraries(mp_http PUBLIC mp_text PkgConfig::MICROHTTPD)
