/* Forks, from the note of the parent to that of the child, which then gets its inheritance. */
#ifndef MP_LEDGER_FORKS_H
#define MP_LEDGER_FORKS_H

#include "core/collector/ledger/process.h"

struct mp_forks *mp_forks_new(void);

/* `last_id` is that of the latest allocation. */
void mp_forks_begin(struct mp_forks *forks, struct mp_process *parent, uint64_t number, uint64_t last_id,
                    uint64_t time_ns);
void mp_forks_claim(struct mp_forks *forks, struct mp_process *child, uint64_t number, uint64_t time_ns);

/* Whether the process has forked a moment ago, and the child has yet to announce itself. */
bool mp_forks_await_child(const struct mp_forks *forks, const struct mp_process *process, uint64_t time_ns);

/* The process has ended. */
void mp_forks_forget(struct mp_forks *forks, const struct mp_process *process);

#endif
