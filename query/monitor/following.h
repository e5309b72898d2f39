/* Following the captures that match some patterns, as they come and go. None is open between calls. */
#ifndef MP_MONITOR_FOLLOWING_H
#define MP_MONITOR_FOLLOWING_H

#include <sys/stat.h>

#include "query/analysis/reading.h"

struct mp_found_capture {
    char *path;
    struct stat status;
    bool is_running;
    bool is_named; /* by its path, and not only by a wildcard */
};

/*
 * A GArray of the files that match, each once: those that are being recorded, then the others from the latest
 * on. A pattern is a path, which may have the shell's wildcards.
 */
GArray *mp_captures_find(const char *const *patterns);

/* Fails if a path names a file that is no capture. Says on standard error which patterns match nothing yet.
 */
bool mp_captures_check(const char *const *patterns, GError **error);

/* Opens a capture in one transaction. NULL after an error. */
mp_scope *mp_visit_begin(const char *path, const struct mp_criteria *criteria, GError **error);
void mp_visit_end(mp_scope *scope);

/* mp_reading_take, of a capture that is open only meanwhile. */
json_t *mp_capture_reading(const char *path, const struct mp_reading_options *options, GError **error);

/* Prints a problem, unless it was the last one printed for that subject. NULL says that it is over. */
void mp_complain_once(const char *subject, const GError *problem);

#endif
