add_library(mp_base STATIC disk_queue.c pipeline.c seccomp.c sparse.c table.c worker.c)
target_link_libraries(mp_base PUBLIC PkgConfig::GLIB)
