/*
 * Finds, for each block that is freed, the block that may have taken its place: the result of its realloc, or
 * a younger one that the freeing thread has just allocated. Whether that was growth is for the caller to say.
 */
#ifndef MP_ANALYSIS_SUCCESSIONS_H
#define MP_ANALYSIS_SUCCESSIONS_H

#include "query/analysis/growers.h"
#include "query/analysis/scope.h"
#include "query/tables/accounts.h"

/* An account, as far as this needs it. */
struct mp_source {
    struct mp_grower grower;
    /* These two are for the handler to set, and save time. */
    bool is_passed_over; /* its blocks succeed others only by realloc */
    bool is_dead_end;    /* others succeed its blocks only by realloc */
    bool meets_realloc;  /* some of its blocks went into one, or came out */
    uint32_t number;     /* from 0, to index arrays */
    int64_t callers_id;
    struct mp_stored_account account;
    /* Its blocks that did not come from realloc, after the first walk. */
    int64_t count, smallest_size, smallest_count;
};

struct mp_succession {
    struct mp_source *old, *new;
    int64_t old_size, new_size;
    unsigned kinships; /* a bit for each group that they share */
    bool is_realloc;
    bool is_adjacent; /* the thread allocated and freed nothing in between */
    bool is_chosen;   /* the scope and its window choose the new block */
};

/* By about half to about double, as nearly all containers grow. */
static inline bool mp_succession_is_geometric(const struct mp_succession *step)
{
    double ratio = (double)step->new_size / (double)step->old_size;
    return ratio >= 1.2 && ratio <= 2.5;
}

/* A *chain* is whatever the caller wants to follow from block to block. Those that have none have NULL. */
struct mp_succession_handler {
    /* Whether a larger block may be the copy. NULL admits all. */
    bool (*admits)(void *data, const struct mp_succession *step);
    /* Takes the old block's chain and gives the new one's. The new block need not be larger. */
    void *(*follow)(void *data, const struct mp_succession *step, void *chain);
    /* Takes a chain whose block has no successor. */
    void (*end)(void *data, void *chain);
};

typedef struct mp_successions mp_successions;

/* Failures, also later ones, go to `error`. */
mp_successions *mp_successions_new(const mp_scope *scope, GError **error);
void mp_successions_free(mp_successions *successions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_successions, mp_successions_free)

/* Goes through all blocks, whatever the scope chooses. Each walk sees the same ones. */
void mp_successions_walk(mp_successions *successions, const struct mp_succession_handler *handler,
                         void *data);

/* Each struct mp_source that has been met, by number. */
const GPtrArray *mp_successions_sources(const mp_successions *successions);

#endif
