# The other sanitizer build compiles it too, so that the linter knows how.
add_library(mp_glib_order OBJECT glib_order.c)
target_link_libraries(mp_glib_order PRIVATE PkgConfig::GLIB)
if(MEMPROF_SANITIZE_THREADS)
  target_sources(collector PRIVATE $<TARGET_OBJECTS:mp_glib_order>)
  foreach(name mutex_lock mutex_unlock cond_wait cond_wait_until async_queue_push async_queue_push_sorted
      async_queue_pop async_queue_try_pop async_queue_timeout_pop)
    target_link_options(collector PRIVATE LINKER:--wrap=g_${name})
  endforeach()
endif()
