/* Reporting that this process has blocks that no hook sees. */
#ifndef MP_PRELOAD_RECORDING_UNSEEN_H
#define MP_PRELOAD_RECORDING_UNSEEN_H

#include <link.h>

#include "wire/notes.h"

/* `how` completes "a library ...". */
void mp_unseen_library(const char *how, const char *path);

/* For what the symbol tables show, but cannot be hooked. */
void mp_unseen_function(enum mp_shim_problem problem, const char *module, const char *reason);

/* Whether it is certain that none of the module's functions can reach malloc. */
bool mp_unseen_is_beyond_malloc(const struct link_map *module);

/* A child inherits such blocks, so it repeats its parent's reports. */
void mp_unseen_after_fork(void);

#endif
