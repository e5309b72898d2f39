find_library(UNWIND_LIBRARY unwind-${CMAKE_SYSTEM_PROCESSOR} REQUIRED)

file(GLOB SHIM_SOURCES CONFIGURE_DEPENDS hooks/*.c recording/*.c unwinding/*.c session/*.c)
add_library(memprof_shim SHARED ${SHIM_SOURCES})
set_target_properties(memprof_shim PROPERTIES OUTPUT_NAME memprof)
# The shim needs the public header's types, but must not search for itself.
target_compile_definitions(memprof_shim PRIVATE MEMPROF_DISABLE)
# It is always optimised and never sanitised, since it runs inside other programs. Without -fno-builtin the
# compiler would turn one allocation function into a call of another.
target_compile_options(memprof_shim PRIVATE -O2 -fno-sanitize=all -fno-builtin-malloc -fno-builtin-calloc
                       -fno-builtin-realloc -fno-builtin-free -fno-plt -ftls-model=initial-exec -U_FORTIFY_SOURCE)
set_source_files_properties(hooks/wrapped_calls.c PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
# Lazy binding would use the program's stack and the loader's lock at a bad moment.
target_link_options(memprof_shim PRIVATE -fno-sanitize=all LINKER:-z,now LINKER:-z,defs LINKER:-z,nodelete)
# The shim counts its own symbols with the older hash table, and writes to the pages that hold them.
target_link_options(memprof_shim PRIVATE LINKER:--hash-style=both LINKER:-z,separate-code)
target_link_libraries(memprof_shim PRIVATE mp_wire)
# Linked in the usual way, libunwind and its liblzma would take the place of the program's own. Debian's archive of it
# cannot go into a shared library.
mp_link_private_library(memprof_shim ${UNWIND_LIBRARY} _U${CMAKE_SYSTEM_PROCESSOR}_ mp_libunwind_)
install(TARGETS memprof_shim LIBRARY DESTINATION lib)
