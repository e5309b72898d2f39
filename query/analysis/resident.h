/* The resident memory (RSS) of processes, and what it is made of. Only --process and the window apply. */
#ifndef MP_ANALYSIS_RESIDENT_H
#define MP_ANALYSIS_RESIDENT_H

#include "query/analysis/scope.h"

enum mp_resident_part {
    MP_RESIDENT_HEAP,
    MP_RESIDENT_SLACK,
    MP_RESIDENT_MAPPED,
    MP_RESIDENT_STATIC,
    MP_RESIDENT_FILES,
    MP_RESIDENT_MEMPROF,
    MP_RESIDENT_PARTS
};

struct mp_resident_part_name {
    const char *name, *column, *meaning;
};

extern const struct mp_resident_part_name mp_resident_part_names[MP_RESIDENT_PARTS];

/* `lacks_blocks` is what mp_capture_lacks_blocks says. */
const char *mp_resident_part_meaning(int part, bool lacks_blocks);

/* A row of the view `rss`. */
struct mp_resident_point {
    int64_t time_ns, rss_bytes;
    bool is_split; /* otherwise the parts are 0 */
    int64_t part_bytes[MP_RESIDENT_PARTS];
    int64_t live_bytes, peak_rss_bytes, swap_bytes;
    int64_t allocated_bytes, active_bytes, resident_bytes, retained_bytes; /* -1 where they are NULL */
    int64_t unseen_bytes, static_arena_bytes, unmeasured_bytes;
    int64_t collector_bytes, collector_peak_bytes; /* 0 if not measured */
};

struct mp_resident_process {
    int64_t id, pid, start_ns, end_ns;
    char *command;
    bool is_forked;           /* it runs its parent's program, and so began with its parent's pages */
    int64_t heap_bytes;       /* the most that it held in the window */
    int64_t own_mapped_bytes; /* the most that was resident of each site where it mapped memory, added up */

    GArray *points;                  /* struct mp_resident_point, of the whole run and in order of time */
    guint first, end;                /* the points in the window; there may be none */
    guint highest;                   /* of those */
    int64_t peak_rss_bytes;          /* in the window, with a spike that only the kernel saw */
    int64_t unmeasured_mapped_bytes; /* what only mappings explain of such a spike */
};

/* Fails if the user chose by anything else that narrows a heap. */
bool mp_resident_allows(const struct mp_criteria *criteria, GError **error);

/* A GArray of the chosen processes that ran in the window and were ever measured, by id. Never NULL. */
GArray *mp_resident_read(const mp_scope *scope, GError **error);

static inline const struct mp_resident_point *mp_resident_point(const struct mp_resident_process *process,
                                                                guint index)
{
    return &g_array_index(process->points, struct mp_resident_point, index);
}

/* The one with the highest peak_rss_bytes among those that were measured in the window, or NULL. */
const struct mp_resident_process *mp_resident_largest(const GArray *processes);

/* Why there is none, as a phrase to free. */
char *mp_resident_why_unmeasured(const mp_scope *scope, GError **error);

/* Whether the process was not much larger than its heap and what every process needs. */
bool mp_resident_is_explained(const struct mp_resident_process *process);

/* The highest point of each of `count` equal stretches of the window, as a GPtrArray. */
GPtrArray *mp_resident_course(const struct mp_resident_process *process, guint count);

/* The chosen rows of the view `rss`, in order of time. */
mp_statement *mp_resident_rows(const mp_scope *scope, int64_t limit, GError **error);

#endif
