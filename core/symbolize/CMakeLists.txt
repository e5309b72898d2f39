add_library(mp_symbolize STATIC holder_names.c new_names.c recount.c symbolize.c)
target_link_libraries(mp_symbolize PUBLIC mp_replay mp_totals)
mp_embed_text(mp_symbolize keep_levels.sql rename_holders.sql take_names.sql)
