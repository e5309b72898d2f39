add_library(mp_analysis STATIC notices.c scope.c sql.c window.c)
target_link_libraries(mp_analysis PUBLIC mp_text)
