/* The threads of the ledger's processes: their rings, their names and their rows. */
#ifndef MP_LEDGER_THREADS_H
#define MP_LEDGER_THREADS_H

#include "core/collector/ledger/process.h"

struct mp_threads {
    struct mp_store *store;
    struct mp_zones *zones;
    uint32_t count;
};

/* A thread takes over a ring. A signal handler's ring joins the thread that it interrupts. */
void mp_threads_add(struct mp_threads *threads, struct mp_event_source *source, pid_t tid, bool interrupting,
                    const char *name, uint64_t time_ns);

/* The thread with that id, which is added if it has recorded nothing yet. */
struct mp_thread *mp_threads_find(struct mp_threads *threads, struct mp_process *process, pid_t tid,
                                  uint64_t time_ns);

void mp_threads_name(struct mp_threads *threads, struct mp_process *process, pid_t tid, const char *name);

/* Applies MP_NOTE_FIBER. */
void mp_threads_switch_fiber(struct mp_zones *zones, struct mp_thread *thread, const struct mp_note *note,
                             uint64_t time_ns);

/* The thread ends a zone that is not its innermost. It may be any thread's or fiber's, or none. */
void mp_threads_end_zone_out_of_turn(struct mp_zones *zones, struct mp_thread *thread, uint64_t token,
                                     uint64_t time_ns);

/* By tid, as far as they are known. */
GHashTable *mp_threads_copy_names(const struct mp_process *process);

/* From /proc, or NULL. Both ids are in our pid namespace. */
char *mp_threads_read_name(pid_t pid, pid_t tid);

void mp_thread_free(void *thread);

#endif
