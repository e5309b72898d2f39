#include "query/analysis/exact_curves.h"

#include "query/analysis/blocks.h"
#include "query/analysis/releases.h"

enum { MOST_EXACT_CHANGES = 1 << 20 };

struct level {
    int64_t bytes;
    struct mp_point point; /* of the latest pixel, and not yet on the curve */
    int64_t pixel_end_ns;
};

/* The levels that a block moves: the heap's and its pool's. Either may be NULL. */
struct share {
    struct level *heap, *pool;
};

struct replay {
    const struct mp_viewport *view;
    mp_memory_curves *curves;
    struct level levels[MP_CURVE_POOLS];
    struct share shares[MP_CURVE_POOLS][2]; /* by the pool's curve, or 0 if it has none; and by `tracked` */
    mp_releases *releases;
    int64_t changes;
};

static int64_t summary_level(sqlite3 *db, const struct mp_pool_curve *pool, int64_t time_ns, GError **error)
{
    return mp_sql_integer(db, error,
                          "SELECT live_bytes FROM pool_intervals WHERE pool_id = %lld AND time_ns = %lld",
                          (long long)pool->id, (long long)time_ns);
}

/* Where the point for that time ends. All that lies before the view makes one point. */
static int64_t pixel_end_ns(const struct mp_viewport *view, int64_t time_ns)
{
    return time_ns < view->from_ns ? view->from_ns : time_ns - time_ns % view->pixel_ns + view->pixel_ns;
}

static void start_point(const struct replay *replay, struct level *level, int64_t time_ns)
{
    double value = (double)level->bytes;
    level->point = (struct mp_point){time_ns, value, value, value};
    level->pixel_end_ns = pixel_end_ns(replay->view, time_ns);
}

static void end_point(const struct replay *replay, const struct level *level)
{
    g_array_append_val(replay->curves->pools[level - replay->levels].curve, level->point);
}

static inline void move_level(const struct replay *replay, struct level *level, int64_t time_ns,
                              int64_t bytes, bool is_shown)
{
    if (!level)
        return;
    mp_add(&level->bytes, bytes);
    if (!is_shown || time_ns > replay->view->to_ns)
        return;
    double value = (double)level->bytes;
    struct mp_point *point = &level->point;
    if (time_ns >= level->pixel_end_ns) {
        end_point(replay, level);
        start_point(replay, level, time_ns);
    } else if (time_ns < replay->view->from_ns) {
        *point = (struct mp_point){time_ns, value, value, value};
    } else {
        *point = (struct mp_point){time_ns, value, MIN(point->low, value), MAX(point->high, value)};
    }
}

static struct share *share_of(struct replay *replay, const struct mp_account *account)
{
    guint curve = 0;
    for (guint i = 1; i < replay->curves->count; i++)
        curve = replay->curves->pools[i].id == account->pool_id ? i : curve;
    return &replay->shares[curve][account->tracked];
}

/* A realloc ends a block at the very time of the next, and the level between the two never held. */
static void release_until(struct replay *replay, int64_t now_ns, const struct share *starting)
{
    for (struct mp_release due; mp_releases_pop(replay->releases, now_ns, &due);) {
        const struct share *share = due.owner;
        bool is_shown = !starting || due.time_ns < now_ns || share != starting;
        move_level(replay, share->heap, due.time_ns, -due.bytes, is_shown);
        move_level(replay, share->pool, due.time_ns, -due.bytes, is_shown);
    }
}

/* Blocks from before the stretch only end in it. False if there are too many changes. */
static bool replay_blocks(struct replay *replay, mp_blocks *blocks, struct mp_stretch stretch,
                          enum mp_allocation_column ending, bool start_in_stretch)
{
    while (replay->changes <= MOST_EXACT_CHANGES && mp_blocks_next(blocks)) {
        struct share *share = share_of(replay, blocks->account);
        int64_t size = mp_block_get(blocks, MP_ALLOCATION_SIZE), end_ns = mp_block_get(blocks, ending);
        if (start_in_stretch) {
            int64_t now_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
            release_until(replay, now_ns, share);
            move_level(replay, share->heap, now_ns, size, true);
            move_level(replay, share->pool, now_ns, size, true);
            replay->changes++;
        }
        if (end_ns <= stretch.to_ns) {
            mp_releases_push(replay->releases, (struct mp_release){end_ns, size, share});
            replay->changes++;
        }
    }
    return replay->changes <= MOST_EXACT_CHANGES;
}

static bool replay_stretch(struct replay *replay, const mp_scope *everything, struct mp_stretch stretch,
                           GError **error)
{
    /* Frees are far quicker to find, but the blocks of a process that ends go without one. */
    bool process_ends = mp_sql_integer(
        everything->db, error, "SELECT count(*) FROM processes WHERE end_ns >= %lld AND end_ns < %lld",
        (long long)stretch.from_ns, (long long)stretch.to_ns);
    enum mp_allocation_column ending = process_ends ? MP_ALLOCATION_END_NS : MP_ALLOCATION_FREE_NS;
    struct mp_filter older = mp_filter_all(), newer = mp_filter_all();
    mp_filter_narrow(&older, MP_ALLOCATION_ALLOC_NS, 0, (uint64_t)stretch.from_ns);
    mp_filter_narrow(&older, ending, (uint64_t)stretch.from_ns + 1, (uint64_t)stretch.to_ns);
    mp_filter_narrow(&newer, MP_ALLOCATION_ALLOC_NS, (uint64_t)stretch.from_ns + 1, (uint64_t)stretch.to_ns);
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(everything, &older, error);
    if (!replay_blocks(replay, blocks, stretch, ending, false))
        return false;
    mp_blocks_restart(blocks, &newer);
    if (!replay_blocks(replay, blocks, stretch, ending, true))
        return false;
    release_until(replay, stretch.to_ns, NULL);
    return true;
}

/*
 * Starts from the summary's levels, which spares a look at every live block, and tells whether the changes
 * lead to its levels at the other end. They do not where a tag moved an older block, since single events
 * know only a block's last pool.
 */
static bool fill_exactly(mp_memory_curves *curves, const mp_scope *everything, struct mp_stretch stretch,
                         const struct mp_viewport *view, GError **error)
{
    g_autoptr(mp_releases) releases = mp_releases_new();
    struct replay replay = {.view = view, .curves = curves, .releases = releases};
    for (guint i = 0; i < curves->count; i++) {
        struct level *pool = i > 0 ? &replay.levels[i] : NULL;
        replay.shares[i][false] = (struct share){.heap = &replay.levels[0], .pool = pool};
        replay.shares[i][true] = (struct share){.pool = pool};
        replay.levels[i].bytes = summary_level(everything->db, &curves->pools[i], stretch.from_ns, error);
        start_point(&replay, &replay.levels[i], stretch.from_ns);
    }
    if (!replay_stretch(&replay, everything, stretch, error))
        return false;
    for (guint i = 0; i < curves->count; i++) {
        end_point(&replay, &replay.levels[i]);
        if (replay.levels[i].bytes != summary_level(everything->db, &curves->pools[i], stretch.to_ns, error))
            return false;
    }
    return true;
}

mp_memory_curves *mp_memory_curves_exact(struct mp_capture *capture, const struct mp_viewport *view,
                                         GError **error)
{
    sqlite3 *db = mp_capture_db(capture);
    struct mp_stretch stretch = mp_stretch_around(db, view, error);
    /* At the run's mean rate: this only spares a scan that would be given up. */
    bool promising = mp_sql_integer(
        db, error,
        "SELECT sample_bytes IS NULL AND coalesce(dropped_before_ns, 0) <= %lld AND"
        " (SELECT 2 * total(total_count) FROM pools) * (%lld - %lld)"
        " <= 1.0 * %d * duration_ns FROM capture",
        (long long)stretch.from_ns, (long long)stretch.to_ns, (long long)stretch.from_ns, MOST_EXACT_CHANGES);
    g_autoptr(mp_scope) everything = promising ? mp_scope_new(capture, NULL, error) : NULL;
    if (!everything)
        return NULL;
    mp_memory_curves *curves = mp_memory_curves_new(db, error);
    if (fill_exactly(curves, everything, stretch, view, error))
        return curves;
    mp_memory_curves_free(curves);
    return NULL;
}
