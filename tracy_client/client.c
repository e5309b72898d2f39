/* libTracyClient: Tracy's C functions, for language bindings and for programs that are already built. */
#define TRACY_ENABLE
#include <memprof/compat/memprof_tracy_exports.h>
