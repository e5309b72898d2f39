/* The ledger's processes and threads. */
#ifndef MP_COLLECTOR_PROCESSES_H
#define MP_COLLECTOR_PROCESSES_H

#include "core/collector/ledger/accounts.h"
#include "core/collector/ledger/blocks.h"
#include "core/collector/system/exit_status.h"

/* A zone that has begun. */
struct mp_open_zone {
    struct mp_place *place;
    uint64_t id, start_ns, inner_ns, frame;
    struct mp_amount allocated;
    uint32_t token;
    struct mp_zone_extras *extras; /* NULL for most */
};

struct mp_thread {
    struct mp_process *process;
    struct mp_open_zone *zone; /* the innermost; zones[0] stands for none */
    uint64_t context_epoch;    /* `context` holds while this equals the ledger's */
    uint64_t last_allocation_id;
    uint32_t context, id;
    struct mp_slot resizing; /* the block that it has passed to realloc, if any */

    struct mp_open_zone *zones, *zones_end;
    uint32_t zones_skipped; /* past the deepest nesting */
    uint32_t ring_count;
    enum mp_mapping_kind moving_kind; /* of the mapping that it has passed to mremap */
    pid_t tid;
};

/* A process image. */
struct mp_process {
    struct mp_amount total;
    uint64_t held, peak;
    uint64_t frame; /* of the main frame set */
    bool ended, used_malloc;
    struct mp_blocks blocks;

    struct mp_amount tracked_total;
    GHashTable *tracked; /* from a pool to its struct mp_tracked_pool */
    struct mp_tracked_pool *last_tracked;
    GHashTable *threads, *threads_by_tid;
    GHashTable *frame_sets;  /* by name */
    GHashTable *early_names; /* of threads that have not recorded anything yet */
    GPtrArray *places;
    struct mp_mappings *mappings;
    struct mp_heritage *heritage;
    struct mp_rss *rss;
    struct mp_gpu *gpu; /* NULL until it uses one */

    uint32_t id;
    pid_t pid, parent_pid;
    pid_t proc_pid; /* in the collector's pid namespace; 0 if the shim never entered it */
    char *command, *allocator;
    bool forked, malloc_replaced, has_ghosts;
    uint64_t start_ns, end_ns, count_written, held_written;
    struct mp_exit_status status;
    const char *leak_scan;
};

/* Takes over the strings. The ledger learns of it by mp_process_start. */
struct mp_process *mp_process_new(uint32_t id, pid_t pid, pid_t parent_pid, char *command, char *allocator);
void mp_process_free(struct mp_process *process);

void mp_process_start(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns);

/* Ends its open zones and settles its blocks. Call it before looking at what it leaked. */
void mp_process_stop(struct mp_ledger *ledger, struct mp_process *process, uint64_t time_ns);

/* Writes how it ended. Its blocks stay leaks; unless the capture ends with it, they no longer count as held.
 */
void mp_process_end(struct mp_ledger *ledger, struct mp_process *process, struct mp_exit_status status,
                    bool ends_capture, uint64_t time_ns);

/* A thread takes over a ring. A signal handler's ring joins the thread that it interrupts. */
void mp_process_add_thread(struct mp_ledger *ledger, struct mp_source *source, pid_t tid, bool interrupting,
                           const char *name, uint64_t time_ns);
void mp_process_name_thread(struct mp_ledger *ledger, struct mp_process *process, pid_t tid,
                            const char *name);

/* The thread with that id, which is added if it has recorded nothing yet. */
struct mp_thread *mp_process_thread(struct mp_ledger *ledger, struct mp_process *process, pid_t tid,
                                    uint64_t time_ns);

void mp_processes_write(struct mp_ledger *ledger);

#endif
