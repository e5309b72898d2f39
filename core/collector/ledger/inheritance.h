/*
 * What a forked child holds of its parent's. While the parent runs, those blocks stay the parent's, and only
 * keep the child's own blocks reachable. When the parent ends first, the child takes them over.
 */
#ifndef MP_LEDGER_INHERITANCE_H
#define MP_LEDGER_INHERITANCE_H

#include "core/collector/ledger/process.h"

struct mp_inheritance {
    struct mp_process *parent;    /* the running process that has the blocks, or NULL */
    GPtrArray *children;          /* those whose parent it is */
    uint64_t last_id;             /* of the last allocation before the fork */
    int64_t bytes;                /* of the inherited blocks that it has neither freed nor taken over */
    int64_t count;                /* likewise */
    GPtrArray *tables;            /* those blocks: a struct mp_blocks for each ancestor */
    GHashTable *released_tracked; /* the addresses of the tracked blocks that it has freed */
    struct mp_block released;     /* the latest heap block that it has freed */
    bool is_partial;              /* it has blocks that are not in the tables */
    bool has_claimed, has_forked, has_taken_over;
    bool is_dying;        /* it only waits for its last verdicts, so it is nobody's heir */
    bool has_been_copied; /* for a snapshot */
};

struct mp_inheritance *mp_inheritance_new(bool is_forked);
void mp_inheritance_free(struct mp_inheritance *inheritance);

/* Whether a block of its parent's or its own was allocated before the fork. */
static inline bool mp_inheritance_covers(const struct mp_inheritance *inheritance,
                                         const struct mp_block *block)
{
    return mp_block_id(block) && mp_block_id(block) <= inheritance->last_id;
}

/* The process frees an address that is none of its own blocks. Returns the ancestor's block there, if any. */
const struct mp_block *mp_inheritance_release(struct mp_inheritance *inheritance, uint64_t address);

/* Takes that very block out of the tables. False if it is not there. */
bool mp_inheritance_take(struct mp_inheritance *inheritance, const struct mp_slot *slot);

/* A copy of the tables. */
GPtrArray *mp_inheritance_copy(const struct mp_inheritance *inheritance);

/* The child that takes over when the process ends, or NULL. */
struct mp_process *mp_inheritance_heir(const struct mp_process *process);

/*
 * The process has ended, and its heir has its blocks. Its children now inherit from the heir, or its parent.
 */
void mp_inheritance_end(struct mp_process *process);

#endif
