add_library(mp_replay STATIC choice.c replay.c timing_wheel.c)
target_link_libraries(mp_replay PUBLIC mp_store)
