pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

add_library(mp_text STATIC error.c names.c rows.c table.c terminal.c units.c)
target_link_libraries(mp_text PUBLIC mp_units PkgConfig::GLIB PkgConfig::SQLITE PRIVATE PkgConfig::JANSSON m)
