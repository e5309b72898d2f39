/* Once the list is full, only a block that beats its last can enter, and most chunks have none. */
#include "query/analysis/block_list.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/totals.h"
#include "query/analysis/verdicts.h"

enum { SLICE_GROWTH = 2 };

struct entry {
    int64_t score, id;
};

struct ranking {
    const mp_scope *scope;
    const struct mp_list_request *request;
    int64_t duration_ns;
    guint wanted;
    GArray *entries;
    int64_t score_to_beat; /* negative until the list is full */
    int64_t now_ns;        /* no block still to come is older */
};

static int best_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->score != b->score ? MP_COMPARE(b->score, a->score) : MP_COMPARE(a->id, b->id);
}

static void keep_the_best(struct ranking *ranking)
{
    g_array_sort(ranking->entries, best_first);
    if (ranking->entries->len < ranking->wanted)
        return;
    g_array_set_size(ranking->entries, ranking->wanted);
    ranking->score_to_beat = g_array_index(ranking->entries, struct entry, ranking->wanted - 1).score;
}

static int64_t score_of(struct ranking *ranking, mp_block_cursor *blocks)
{
    int64_t score = 0;
    switch (ranking->request->order) {
    case MP_BY_AGE:
        score = INT64_MAX - mp_block_get(blocks, MP_ALLOCATION_ID);
        break;
    case MP_BY_SIZE:
        score = mp_block_get(blocks, MP_ALLOCATION_SIZE);
        break;
    case MP_BY_ADDRESS:
        score = INT64_MAX - mp_block_get(blocks, MP_ALLOCATION_ADDRESS);
        break;
    case MP_BY_LIFETIME:
        ranking->now_ns = mp_block_get(blocks, MP_ALLOCATION_ALLOC_NS);
        score = mp_block_get(blocks, MP_ALLOCATION_FREE_NS);
        score = MAX((score == INT64_MAX ? ranking->duration_ns : score) - ranking->now_ns, 0);
        break;
    }
    return ranking->request->is_reversed ? INT64_MAX - score : score;
}

/* What a filter cannot say. */
static bool matches(const mp_scope *scope, const struct mp_list_request *request, mp_block_cursor *blocks)
{
    if ((request->state == MP_STATE_LIVE && !mp_block_is_live(blocks)) ||
        (request->state == MP_STATE_LOST && mp_block_leak_kind(blocks) > MP_LEAK_INDIRECT) ||
        (request->state == MP_STATE_LEAKED && mp_block_leak_kind(blocks) > MP_LEAK_UNKNOWN) ||
        (request->live_at_ns >= 0 && blocks->account->tracked && !scope->pool_ids))
        return false;
    if (request->high < 0)
        return true;
    int64_t address = mp_block_get(blocks, MP_ALLOCATION_ADDRESS);
    return address < request->high && mp_block_get(blocks, MP_ALLOCATION_SIZE) > request->low - address;
}

/* By age, the slices of ids are read from the end that is wanted. */
static bool is_settled(const struct ranking *ranking)
{
    return ranking->request->order == MP_BY_AGE && ranking->entries->len >= ranking->wanted;
}

static void rank_blocks(struct ranking *ranking, mp_block_cursor *blocks)
{
    while ((ranking->request->is_reversed || !is_settled(ranking)) && mp_block_cursor_next(blocks)) {
        int64_t score = score_of(ranking, blocks);
        if (score <= ranking->score_to_beat || !matches(ranking->scope, ranking->request, blocks))
            continue;
        struct entry entry = {score, mp_block_get(blocks, MP_ALLOCATION_ID)};
        if (g_array_append_val(ranking->entries, entry)->len == 2 * ranking->wanted)
            keep_the_best(ranking);
    }
    keep_the_best(ranking);
}

static struct mp_filter filter_for(const mp_scope *scope, const struct mp_list_request *request)
{
    struct mp_filter filter = mp_filter_window(scope, MP_ALLOCATION_ALLOC_NS);
    mp_filter_narrow(&filter, MP_ALLOCATION_SIZE, MAX(request->least_bytes, request->live_at_ns >= 0),
                     UINT64_MAX);
    if (request->live_at_ns >= 0)
        mp_filter_live_at(&filter, request->live_at_ns);
    if (request->state == MP_STATE_FREED)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, 0, MP_NEVER_NS - 1);
    else if (request->state == MP_STATE_RETAINED)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, scope->to_ns, MP_NEVER_NS);
    else if (request->state != MP_STATE_ANY)
        mp_filter_narrow(&filter, MP_ALLOCATION_FREE_NS, MP_NEVER_NS, MP_NEVER_NS);
    return filter;
}

static void narrow_to_contenders(struct mp_filter *filter, const struct ranking *ranking)
{
    if (ranking->score_to_beat < 0 || ranking->request->is_reversed)
        return;
    uint64_t least_score = (uint64_t)ranking->score_to_beat + 1;
    if (ranking->request->order == MP_BY_SIZE)
        mp_filter_narrow(filter, MP_ALLOCATION_SIZE, least_score, UINT64_MAX);
    else if (ranking->request->order == MP_BY_ADDRESS && least_score <= INT64_MAX)
        mp_filter_narrow(filter, MP_ALLOCATION_ADDRESS, 0, INT64_MAX - least_score);
    else if (ranking->request->order == MP_BY_LIFETIME)
        mp_filter_narrow(filter, MP_ALLOCATION_FREE_NS, MIN(ranking->now_ns + least_score, MP_NEVER_NS),
                         UINT64_MAX);
}

char *mp_block_list_ids(const mp_scope *scope, const struct mp_list_request *request, GError **error)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    struct ranking ranking = {
        .scope = scope,
        .request = request,
        .duration_ns = mp_sql_integer(scope->db, error, "SELECT max(duration_ns, 0) FROM capture_info"),
        .wanted = MAX(request->skip + request->limit, 1),
        .entries = entries,
        .score_to_beat = -1,
    };
    struct mp_filter filter = filter_for(scope, request);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);

    /* Each slice of ids is read with a filter that the slices before it have narrowed. */
    uint64_t first_id = 0, slice_ids = MP_PARTITION_IDS;
    uint64_t last_id = mp_sql_integer(scope->db, error,
                                      "SELECT max(last_id, 0) FROM allocation_chunks"
                                      " ORDER BY first_id DESC LIMIT 1");
    for (; first_id <= last_id && !is_settled(&ranking); first_id += slice_ids, slice_ids *= SLICE_GROWTH) {
        narrow_to_contenders(&filter, &ranking);
        uint64_t end_id = first_id + slice_ids - 1;
        filter.ranges[MP_ALLOCATION_ID] =
            request->order == MP_BY_AGE && request->is_reversed
                ? (struct mp_range){last_id - MIN(end_id, last_id), last_id - first_id}
                : (struct mp_range){first_id, end_id};
        mp_block_cursor_restart(blocks, &filter);
        rank_blocks(&ranking, blocks);
    }

    GString *ids = g_string_new(NULL);
    for (guint i = request->skip; i < MIN(entries->len, request->skip + request->limit); i++)
        g_string_append_printf(ids, "%s%" G_GINT64_FORMAT, ids->len > 0 ? "," : "",
                               g_array_index(entries, struct entry, i).id);
    return g_string_free(ids, FALSE);
}

/* Whether the summary tier has counted just the listed blocks, and as what. */
static bool find_measure(const mp_scope *scope, const struct mp_list_request *request,
                         enum mp_measure *measure, GError **error)
{
    static const enum mp_measure measures[] = {
        [MP_STATE_ANY] = MP_MEASURE_BYTES,           [MP_STATE_FREED] = MP_MEASURE_FREED,
        [MP_STATE_NEVER_FREED] = MP_MEASURE_UNFREED, [MP_STATE_LIVE] = MP_MEASURE_LIVE,
        [MP_STATE_LOST] = MP_MEASURE_LOST,           [MP_STATE_LEAKED] = MP_MEASURE_LEAKED,
        [MP_STATE_RETAINED] = MP_MEASURE_RETAINED};
    *measure = measures[request->state];
    struct mp_capture_facts facts = mp_capture_facts_read(scope->db, error);
    return mp_scope_fits_summary(scope) && request->live_at_ns < 0 && request->least_bytes == 0 &&
           request->high < 0 && facts.state == MP_CAPTURE_COMPLETE && !facts.sample_bytes &&
           !facts.dropped_before_ns && !mp_verdicts_need_snapshots(scope, error);
}

struct mp_list_totals mp_block_list_totals(const mp_scope *scope, const struct mp_list_request *request,
                                           GError **error)
{
    struct mp_list_totals totals = {0};
    enum mp_measure measure;
    if (find_measure(scope, request, &measure, error)) {
        g_autoptr(GArray) sites = mp_site_totals(scope, measure, error);
        for (guint i = 0; sites && i < sites->len; i++) {
            const struct mp_stack_total *site = &g_array_index(sites, struct mp_stack_total, i);
            mp_amount_add(&totals.listed, (struct mp_amount){site->bytes, site->count});
        }
        totals.estimated = totals.listed;
        return totals;
    }
    struct mp_filter filter = filter_for(scope, request);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    while (mp_block_cursor_next(blocks)) {
        if (!matches(scope, request, blocks))
            continue;
        mp_amount_add(&totals.listed, (struct mp_amount){mp_block_get(blocks, MP_ALLOCATION_SIZE), 1});
        mp_amount_add(&totals.estimated, mp_block_amount(blocks));
    }
    return totals;
}
