/* The files below a --debug-dir, by build id. Each folder is walked once in a process. Thread-safe. */
#ifndef MP_SYMBOLS_DEBUG_DIRS_H
#define MP_SYMBOLS_DEBUG_DIRS_H

#include <glib.h>

/* In place of a build id, which .dwp files do not have. */
#define MP_ANY_PACKAGE "dwp"

/* The paths of the files of that build, which live as long as the process. `dir` may also be a file. */
const GSList *mp_debug_dir_find(const char *dir, const char *build_id);

#endif
