add_executable(example-engine main.c assets.c overlay.c renderer.c simulated_gpu.c work.c world.c)
target_link_libraries(example-engine PRIVATE Threads::Threads)
