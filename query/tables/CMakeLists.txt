set(table_sources caller_texts.c columns.c event_tables.c names.c plan.c rounding_views.c row.c size_classes.c)

add_library(mp_tables STATIC ${table_sources} accounts.c capture.c capture_file.c guard.c)
target_link_libraries(mp_tables PUBLIC mp_base mp_replay mp_store mp_wire)

add_library(memprof_sqlite MODULE ${table_sources} extension.c)
target_link_libraries(memprof_sqlite PRIVATE mp_store_for_extension)
mp_embed_text(mp_tables rounding.sql)
mp_embed_text(memprof_sqlite rounding.sql)
# GLib cannot be unloaded.
target_link_options(memprof_sqlite PRIVATE LINKER:-z,nodelete)
set_target_properties(memprof_sqlite PROPERTIES PREFIX "")
install(TARGETS memprof_sqlite LIBRARY DESTINATION lib)
