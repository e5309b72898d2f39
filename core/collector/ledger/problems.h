/* Faults of the program, and what could not be seen. */
#ifndef MP_COLLECTOR_PROBLEMS_H
#define MP_COLLECTOR_PROBLEMS_H

#include "core/collector/ledger/ledger.h"

struct mp_problems *mp_problems_new(void);

/* Counted by kind and stack (0 for none). The detail is that of the first. `kind` is a literal. */
void mp_problem_at(struct mp_ledger *ledger, const char *kind, uint32_t stack_id, uint64_t time_ns,
                   const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Counted by kind and detail. */
void mp_problem_about(struct mp_ledger *ledger, const char *kind, uint64_t time_ns, const char *detail);

void mp_problems_write(struct mp_ledger *ledger);

#endif
