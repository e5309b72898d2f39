/* All that the leak scan is told of a process. Nothing else changes it, so a scan can run on any thread. */
#ifndef MP_SCAN_JOB_H
#define MP_SCAN_JOB_H

#include "core/base/table.h"
#include "core/collector/memory/layout.h"
#include "core/collector/memory/mappings.h"
#include "core/collector/scan/accounts.h"
#include "core/collector/scan/frozen.h"

/* A thread that is inside realloc. */
struct mp_resizing_thread {
    pid_t tid;
    struct mp_span old; /* it ends at UINT64_MAX if the size is not known */
};

/* Is shown each block as it is read: all of a small one, or the start of a large one. */
typedef void mp_block_observer(void *context, uint32_t block, const struct mp_slot *slot, const void *bytes,
                               size_t size_bytes);

struct mp_scan_job {
    const struct mp_frozen_process *frozen;
    const struct mp_exit_state *state; /* these two are the frozen process's */
    const GArray *threads;
    mp_layout *layout;
    char *allocator;           /* the file name of the library that serves malloc */
    bool has_linked_allocator; /* beside that library's, or in its place */
    GArray *ranges;            /* from mp_mappings_copy */
    GArray *resizing;          /* of struct mp_resizing_thread */
    GArray *shared_pages;      /* for a copy, from mp_scan_find_shared_pages */

    struct mp_slot *blocks;        /* of the heap, in order of address */
    const struct mp_slot *tracked; /* of the program's own allocators, in no order */
    uint32_t block_count, tracked_count;
    struct mp_scan_accounts accounts;
    GPtrArray *inherited; /* tables of the blocks that it holds of its ancestors'; the scan sorts them */

    enum mp_page_choice pages; /* that can hold a pointer to one of the blocks */
    const char *gap;           /* why the heap has blocks that were not recorded, or NULL */
    const char *doubt;         /* why a block that nothing points to need not be lost, or NULL */

    /* For a snapshot; otherwise NULL. */
    struct mp_heap_graph *heap_graph;
    mp_block_observer *observer;
    void *observer_context;
};

static inline bool mp_scan_job_uses_glibc(const struct mp_scan_job *job)
{
    return g_str_equal(mp_layout_path_at(job->layout, job->state->allocator),
                       mp_layout_path_at(job->layout, job->state->libc));
}

/* Whether one block may end where the next begins. */
static inline bool mp_scan_job_lacks_headers(const struct mp_scan_job *job)
{
    return !mp_scan_job_uses_glibc(job) || job->has_linked_allocator;
}

#endif
