add_library(mp_wire STATIC arena.c filter.c handshake.c launch.c names.c patience.c sandbox.c session.c)
# It runs inside the profiled program, where a sanitizer's runtime is absent.
target_compile_options(mp_wire PRIVATE -fno-sanitize=all)
