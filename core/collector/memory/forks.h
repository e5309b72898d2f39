/* What a forked child inherits. The blocks stay its parent's, but they may hold pointers to the child's. */
#ifndef MP_COLLECTOR_FORKS_H
#define MP_COLLECTOR_FORKS_H

#include "core/collector/ledger/processes.h"

struct mp_heritage {
    GArray *blocks;       /* of struct mp_span, in no order; NULL if they are not known */
    GHashTable *released; /* the addresses of those that it has freed since */
    uint64_t bytes;       /* the heap at the fork */
    bool has_forked;

    /* What its own latest child got, for the next one if the heap has not changed. */
    GArray *bequest;
    uint64_t bequest_version;
};

struct mp_heritage *mp_heritage_new(void);
void mp_heritage_free(struct mp_heritage *heritage);

/* The process frees a block that it did not allocate. */
void mp_heritage_release(struct mp_heritage *heritage, uint64_t address);

/* Appends the inherited blocks that are still live to an array of struct mp_span. */
void mp_heritage_list(const struct mp_heritage *heritage, GArray *spans);

struct mp_forks *mp_forks_new(void);
void mp_forks_begin(struct mp_ledger *ledger, struct mp_process *parent, uint64_t number, uint64_t time_ns);
void mp_forks_inherit(struct mp_ledger *ledger, struct mp_process *child, uint64_t number);

#endif
