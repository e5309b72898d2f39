add_library(mp_monitor STATIC endpoint.c following.c metrics.c)
target_link_libraries(mp_monitor PUBLIC mp_analysis mp_http PRIVATE mp_export)
install(FILES alerts.yml DESTINATION share/memprof/prometheus)
