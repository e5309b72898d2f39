#include "query/analysis/peak.h"

#include "query/analysis/blocks.h"
#include "query/analysis/releases.h"

struct level {
    struct mp_peak peak; /* first, so that a level can be handed out as its peak */
    int64_t bytes;
};

static struct level *level_for(GHashTable *levels, int64_t pool_id)
{
    struct level *level = g_hash_table_lookup(levels, GSIZE_TO_POINTER(pool_id));
    if (!level) {
        level = g_new0(struct level, 1);
        level->peak.summary_id = -1;
        g_hash_table_insert(levels, GSIZE_TO_POINTER(pool_id), level);
    }
    return level;
}

/* Replays the chosen blocks. Unless `by_pool`, they all add to the level 0. */
static void replay(const mp_scope *scope, bool by_pool, GHashTable *levels, GError **error)
{
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, 0, scope->to_ns - 1);
    mp_filter_narrow(&filter, MP_ALLOCATION_END_NS, scope->from_ns + 1, MP_NEVER_NS);
    g_autoptr(mp_releases) queue = mp_releases_new();
    g_autoptr(mp_blocks) blocks = mp_blocks_begin(scope, &filter, error);
    struct level *level = NULL;
    for (int64_t level_id = 0; mp_blocks_next(blocks);) {
        if (blocks->account->tracked && !by_pool && !scope->pool_ids)
            continue;
        int64_t id = by_pool ? blocks->account->pool_id : 0;
        if (!level || id != level_id) {
            level_id = id;
            level = level_for(levels, id);
        }
        int64_t now_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
        int64_t end_ns = mp_block_get(blocks, MP_ALLOCATION_END_NS);
        int64_t bytes = mp_block_amount(blocks).bytes;
        for (struct mp_release due; mp_releases_pop(queue, now_ns, &due);)
            mp_add(&((struct level *)due.owner)->bytes, -due.bytes);
        mp_add(&level->bytes, bytes);
        if (end_ns < scope->to_ns)
            mp_releases_push(queue, (struct mp_release){end_ns, bytes, level});
        if (level->bytes > level->peak.bytes) {
            level->peak.bytes = level->bytes;
            level->peak.time_ns = MAX(now_ns, scope->from_ns);
            level->peak.allocation_id = now_ns < scope->from_ns ? 0 : mp_block_get(blocks, MP_ALLOCATION_ID);
        }
    }
}

/* Takes the recorded peaks with these ids. False if they do not answer for the scope. */
static bool read_recorded(const mp_scope *scope, const char *ids, GHashTable *levels, GError **error)
{
    if (scope->thread_ids || scope->place_ids || scope->functions || (scope->untracked && scope->pool_ids))
        return false;
    g_autoptr(mp_statement) recorded = mp_sql_prepare(
        scope->db, error,
        "SELECT peak_ns, peak_bytes, allocation_id, pool_id FROM peak_moments WHERE pool_id IN (%s)", ids);
    while (mp_sql_next(recorded, error)) {
        struct mp_peak peak = {sqlite3_column_int64(recorded, 0), sqlite3_column_int64(recorded, 1),
                               sqlite3_column_int64(recorded, 2), sqlite3_column_int64(recorded, 3)};
        if (peak.time_ns < scope->from_ns || peak.time_ns >= scope->to_ns) {
            g_hash_table_remove_all(levels);
            return false;
        }
        level_for(levels, peak.summary_id)->peak = peak;
    }
    return true;
}

bool mp_peak_find(const mp_scope *scope, struct mp_peak *peak, GError **error)
{
    g_autoptr(GHashTable) levels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const char *ids = scope->pool_ids ? scope->pool_ids : "0";
    gint64 id = 0;
    if (!g_ascii_string_to_signed(ids, 10, 0, G_MAXINT64, &id, NULL) ||
        !read_recorded(scope, ids, levels, error)) {
        id = 0;
        replay(scope, false, levels, error);
    }
    *peak = level_for(levels, id)->peak;
    return !*error;
}

GHashTable *mp_pool_peaks(const mp_scope *scope, GError **error)
{
    GHashTable *levels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (scope->untracked ||
        !read_recorded(scope, scope->pool_ids ? scope->pool_ids : "SELECT id FROM pool_totals", levels,
                       error))
        replay(scope, true, levels, error);
    return levels;
}
