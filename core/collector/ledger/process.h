/* What the ledger knows of a process and of its threads. */
#ifndef MP_LEDGER_PROCESS_H
#define MP_LEDGER_PROCESS_H

#include "core/collector/heap/blocks.h"
#include "core/collector/memory/rss.h"
#include "core/collector/system/exit_status.h"
#include "core/collector/timing/fibers.h"
#include "core/store/event_log.h"

struct mp_thread {
    struct mp_process *process;
    struct mp_zone_stack zones;
    struct mp_event_context context; /* with its id */
    uint64_t last_allocation_id;
    uint32_t free_stack;                              /* of the free that is being applied, or 0 */
    struct mp_slot resizing;                          /* the block that it has passed to realloc, if any */
    uint64_t last_id_before_resize, last_hooked_free; /* see hooked_blocks.h */
    struct mp_runner runner;
    uint32_t ring_count;
    enum mp_mapping_kind moving_kind;
    pid_t tid;
    char *name; /* may be NULL */
};

/* What is known of a process image as it begins. */
struct mp_process_identity {
    uint32_t id;
    pid_t pid, parent_pid;
    pid_t proc_pid; /* in the collector's pid namespace; 0 if the shim never entered it */
    char *command;
    char *executable, *allocator; /* NULL if the shim never entered it */
    bool attached;                /* it was running already */
    bool forked, malloc_replaced;
};

/* A process image: a fork or an exec starts a new one. */
struct mp_process {
    struct mp_amount total, held;    /* of its heap */
    int64_t peak_bytes;              /* but for the present level */
    uint64_t unpooled_bytes;         /* see tracked.h */
    struct mp_hooked_blocks *hooked; /* NULL until it has any */
    bool ended, used_malloc;
    struct mp_process_zones zones;
    struct mp_blocks blocks;
    struct mp_amount tracked_total;

    struct mp_process_identity identity;
    GHashTable *threads, *threads_by_tid;
    GHashTable *early_names;    /* of threads that have not recorded anything yet */
    char *written_suppressions; /* NULL unless the capture has some */
    GString *suppressions;      /* NULL unless it has sent some */
    struct mp_tracked *tracked;
    struct mp_inheritance *inheritance;
    struct mp_frame_sets *frame_sets;
    struct mp_mappings *mappings;
    struct mp_rss *rss;
    struct mp_gpu *gpu; /* NULL until it uses one */

    uint64_t start_ns, end_ns;
    struct mp_amount total_written, held_written;
    struct mp_exit_status status;
    bool has_unseen_library, has_linked_allocator, has_own_blocks;
    uint8_t linked_facts; /* enum mp_linked_fact, or'ed */

    bool is_being_scanned; /* at its exit; it may not end meanwhile */
    const char *leak_scan;
    struct mp_verdict *verdicts; /* from that scan, or NULL */
    GArray *group_ids;           /* for those, from mp_groups_import */
    struct mp_last_snapshot *last_snapshot;
};

#define MP_THREADS_EACH(process, thread) \
    for (GHashTableIter each_, *once_ = (g_hash_table_iter_init(&each_, (process)->threads), &each_); once_; \
         once_ = NULL) \
        for (struct mp_thread * thread; g_hash_table_iter_next(&each_, (void **)&(thread), NULL);)

/* Call when its innermost zone, or its process's frame, has changed. */
MP_INLINE void mp_thread_update_context(struct mp_thread *thread)
{
    thread->context.row.zone_id = thread->zones.top->id;
    thread->context.row.zone_node_id = thread->zones.top->node->memory.id;
    thread->context.row.frame = thread->process->zones.frame;
    thread->context.epoch = 0;
}

#endif
