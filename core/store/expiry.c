#include "core/store/expiry.h"

#include "core/store/folding.h"
#include "core/store/rows.h"

enum {
    ROUNDS_A_KEEP = 16,
    /* A round comes early for so many, since a busy program waits while it lasts. */
    ALLOCATIONS_A_ROUND = 64 * MP_PARTITION_IDS,
    FEW_ENDED = 32,    /* threads and processes, which may keep their rows */
    MANY_ENDED = 2048, /* of them end a pause, or each round would be longer than the last */
    REST_FACTOR = 8,   /* the least pause after folding, in multiples of the time that it took */
    HISTORY_BITS = 9,  /* a mapping's history keeps up to twice as many steps as these count */
};

struct mp_expiry {
    struct mp_statements *statements;
    struct mp_thinning *thinning;
    int64_t keep_ns;
    int64_t round_ns; /* the horizon of the latest whole round */
    int64_t next_fold_us;
    int64_t ended_count, snapshot_count; /* that were old and stayed, when rows were last folded */
    unsigned history_step_bits;
};

struct mp_expiry *mp_expiry_new(struct mp_statements *statements, struct mp_thinning *thinning,
                                uint64_t keep_ns)
{
    struct mp_expiry expiry = {statements, thinning, .keep_ns = (int64_t)keep_ns};
    return g_memdup2(&expiry, sizeof expiry);
}

static int64_t ask(const struct mp_expiry *expiry, const char *sql)
{
    return mp_statements_run(expiry->statements, MP_BIND(expiry->statements, sql, expiry->round_ns));
}

static int64_t count_ended(const struct mp_expiry *expiry)
{
    return ask(expiry, "SELECT (SELECT count(*) FROM threads WHERE end_ns < ?1)"
                       " + (SELECT count(*) FROM processes WHERE end_ns < ?1)");
}

static int64_t count_snapshots(const struct mp_expiry *expiry)
{
    return ask(expiry, "SELECT count(*) FROM snapshots WHERE time_ns < ?");
}

/* Folding reads every old block that is live, which a short --keep must not do all the time for a few rows.
 */
static bool is_worth_folding(const struct mp_expiry *expiry)
{
    int64_t new_count = count_ended(expiry) - expiry->ended_count;
    if (g_get_monotonic_time() < expiry->next_fold_us)
        return new_count > MANY_ENDED;
    if (new_count > FEW_ENDED || count_snapshots(expiry) > expiry->snapshot_count)
        return true;
    /* Even a few processes can leave many blocks. */
    return new_count > 0 && ask(expiry, "SELECT total(unfreed_count) FROM processes"
                                        " WHERE end_ns < ? AND folded_count IS NULL") > MP_PARTITION_IDS;
}

static void fold(struct mp_expiry *expiry)
{
    int64_t start_us = g_get_monotonic_time();
    mp_fold(expiry->statements, expiry->thinning, MP_FOLD_FOR_AGE);
    expiry->ended_count = count_ended(expiry);
    expiry->snapshot_count = count_snapshots(expiry);
    expiry->next_fold_us = start_us + REST_FACTOR * (g_get_monotonic_time() - start_us);
}

/* Steps lengthen as the run does, and the old ones follow. Each keeps its last row. */
static void coarsen_mapping_history(struct mp_expiry *expiry)
{
    unsigned bits = g_bit_storage(expiry->round_ns >> HISTORY_BITS) - 1;
    if (bits <= expiry->history_step_bits)
        return;
    expiry->history_step_bits = bits;
    mp_statements_run(expiry->statements,
                      MP_BIND(expiry->statements,
                              "DELETE FROM mapping_history AS h WHERE time_ns < ?1 AND EXISTS (SELECT 1 FROM"
                              " mapping_history WHERE mapping_id = h.mapping_id AND time_ns > h.time_ns"
                              " AND time_ns < min(?1, ((h.time_ns >> ?2) + 1) << ?2))",
                              expiry->round_ns, bits));
}

static bool has_many_old(const struct mp_expiry *expiry, int64_t horizon_ns)
{
    return mp_statements_run(
        expiry->statements,
        MP_BIND(expiry->statements,
                "SELECT last_ns < ?1 FROM allocation_chunks WHERE first_id > ?2 + (SELECT first_id FROM"
                " allocation_chunks WHERE last_ns >= ?3 ORDER BY first_id LIMIT 1) ORDER BY first_id LIMIT 1",
                horizon_ns, ALLOCATIONS_A_ROUND, mp_thinning_horizon_ns(expiry->thinning)));
}

void mp_expiry_before_commit(struct mp_expiry *expiry)
{
    int64_t horizon_ns =
        mp_statements_run_sql(expiry->statements, "SELECT duration_ns FROM capture_info") - expiry->keep_ns;
    if (horizon_ns <= mp_thinning_horizon_ns(expiry->thinning))
        return;
    bool is_due = horizon_ns - expiry->round_ns >= expiry->keep_ns / ROUNDS_A_KEEP;
    if (is_due || has_many_old(expiry, horizon_ns))
        mp_thinning_drop_before(expiry->thinning, horizon_ns, INT64_MAX);
    if (!is_due)
        return;
    expiry->round_ns = horizon_ns;
    coarsen_mapping_history(expiry);
    if (is_worth_folding(expiry))
        fold(expiry);
}
