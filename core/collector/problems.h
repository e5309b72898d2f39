/* Faults of the program, and what could not be seen. */
#ifndef MP_COLLECTOR_PROBLEMS_H
#define MP_COLLECTOR_PROBLEMS_H

#include "core/stacks/site_stacks.h"

struct mp_problems *mp_problems_new(void);

/*
 * Counted by kind and by the site of `stack`, which may be 0. The detail is the first's. `kind` is a literal.
 */
void mp_problem_at(struct mp_problems *problems, const char *kind, uint32_t stack, uint64_t time_ns,
                   const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Counted by kind and detail. */
void mp_problem_about(struct mp_problems *problems, const char *kind, uint64_t time_ns, const char *detail);

/* Every stack must have its names. */
void mp_problems_write(struct mp_problems *problems, struct mp_store *store, struct mp_site_stacks *stacks);

/* The same with provisional stacks, in rows that mp_provisional_end deletes. One more says what that lacks.
 */
void mp_problems_write_provisionally(const struct mp_problems *problems, struct mp_store *store,
                                     struct mp_site_stacks *stacks, uint64_t time_ns);

#endif
