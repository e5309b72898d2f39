/* For projects that compile or include this file. The headers need nothing of it, but language bindings do.
 */
#ifndef MEMPROF_TRACY_CLIENT_CPP
#define MEMPROF_TRACY_CLIENT_CPP

#include "common/TracySystem.cpp" /* NOLINT(bugprone-suspicious-include) */

#ifdef TRACY_ENABLE
#include "memprof_tracy_exports.h"
#endif

#endif
