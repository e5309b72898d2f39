/* All that the leak scan is told of a process. It uses nothing else of the collector's. */
#ifndef MP_SCAN_JOB_H
#define MP_SCAN_JOB_H

#include "core/base/table.h"
#include "core/collector/memory/layout.h"
#include "core/collector/memory/mappings.h"
#include "wire/exit_state.h"

struct mp_scan_job {
    mp_layout *layout;
    const struct mp_exit_state *state;
    const GArray *threads; /* from mp_threads_stop, or NULL */
    const char *allocator; /* the file name of the library that serves malloc */
    const struct mp_mappings *mappings;

    const struct mp_slot *blocks;  /* of the heap, in order of address */
    const struct mp_slot *tracked; /* of the program's own allocators, in no order */
    uint32_t block_count, tracked_count;
    uint32_t account_limit; /* above the id of every account */

    enum mp_page_choice pages; /* that can hold a pointer to one of the blocks */
    const char *doubt;         /* why a block that is not reached need not be lost, or NULL */

    /* Appends, as struct mp_span, the blocks of its parent's that it still holds. */
    void (*list_inherited)(const void *context, GArray *spans);
    /* The path of the module that called the allocator for that account, or NULL. */
    const char *(*allocating_module)(const void *context, uint32_t account_id);
    /* Whether a block may come from operator new[]. */
    bool (*may_be_array)(const void *context, const struct mp_block *block);
    /* Whether an account's blocks are the elements of a std::vector or a std::deque. It may take a while. */
    bool (*is_sequence)(const void *context, uint32_t account_id);
    const void *context;
};

static inline bool mp_scan_job_uses_glibc(const struct mp_scan_job *job)
{
    return g_str_equal(mp_layout_path_at(job->layout, job->state->allocator),
                       mp_layout_path_at(job->layout, job->state->libc));
}

#endif
