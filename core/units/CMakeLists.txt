add_library(mp_units STATIC parse.c)
target_link_libraries(mp_units PUBLIC PkgConfig::GLIB m)
