/* The life of a process in the ledger, and its row. */
#ifndef MP_LEDGER_PROCESSES_H
#define MP_LEDGER_PROCESSES_H

#include "core/collector/ledger/leftovers.h"

/* What a process's beginning and end concern. */
struct mp_process_parts {
    struct mp_store *store;
    struct mp_problems *problems;
    struct mp_heap *heap;
    struct mp_zones *zones;
    struct mp_mapping_sites *mapping_sites;
    struct mp_forks *forks;
    struct mp_groups *groups;
};

struct mp_processes *mp_processes_new(const struct mp_process_parts *parts);

/* The struct mp_process of those that have begun and not ended. */
const GPtrArray *mp_processes_running(const struct mp_processes *processes);

/* Takes over the identity's strings. The ledger learns of it by mp_processes_begin. */
struct mp_process *mp_process_new(const struct mp_process_identity *identity);
void mp_process_free(struct mp_process *process);

void mp_processes_begin(struct mp_processes *processes, struct mp_process *process, uint64_t time_ns);

/* Its events are over: its zones end, and its blocks stand. From an ordered call, before its leak scan. */
void mp_processes_stop(struct mp_processes *processes, struct mp_process *process, uint64_t time_ns);

/* Writes those that it has sent, or else `copied`, which may be NULL, unless the capture has them. */
void mp_process_write_suppressions(struct mp_process *process, struct mp_store *store, const char *copied);

/* Writes how it ended, and settles what it left. From an ordered call. */
void mp_processes_end(struct mp_processes *processes, struct mp_process *process,
                      struct mp_exit_status status, bool ends_capture, uint64_t time_ns);

/* The capture ends. Processes that still run have no ending. */
void mp_processes_finish(struct mp_processes *processes, uint64_t time_ns);

/* After the zones have been written. */
void mp_processes_write(struct mp_processes *processes, uint64_t time_ns);

#endif
