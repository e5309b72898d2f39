/* What every view needs to know of the capture. A page asks again each second while it is recorded. */
#include "query/analysis/capture_facts.h"
#include "query/analysis/exact_curves.h"
#include "query/analysis/notices.h"
#include "query/analysis/processes.h"
#include "query/analysis/snapshots.h"
#include "query/analysis/tracked.h"
#include "query/server/routes.h"
#include "query/server/sites.h"

static json_t *capture_json(struct mp_http_request *request)
{
    struct mp_capture_facts facts = mp_capture_facts_read(request->db, &request->error);
    g_autofree char *command = mp_capture_command(request->db, 0, &request->error);
    json_t *capture = json_pack("{s:s, s:o, s:b}", "state", mp_capture_state_name(facts.state), "command",
                                mp_json_text(command), "callers", facts.callers);
    return MP_JSON_INTEGERS(capture, {"duration_ns", facts.duration_ns}, {"peak_ns", facts.peak_ns},
                            {"cpu_hz", facts.cpu_hz},
                            {"snapshot_count", mp_snapshots_count(request->db, &request->error)});
}

static int by_name(gconstpointer left, gconstpointer right, gpointer names)
{
    return g_strcmp0(g_hash_table_lookup(names, left), g_hash_table_lookup(names, right));
}

static json_t *pools_json(struct mp_http_request *request, GHashTable *tracked_pools)
{
    g_autoptr(GHashTable) names = mp_pool_names(request->db, &request->error);
    g_autoptr(GList) ids = g_list_sort_with_data(g_hash_table_get_keys(names), by_name, names);
    bool splits_pools = mp_request_is_untracked(request) &&
                        mp_memory_curves_can_leave_out_tracked(request->db, &request->error);
    json_t *pools = json_array();
    for (const GList *item = ids; item; item = item->next) {
        int64_t id = (int64_t)GPOINTER_TO_SIZE(item->data);
        enum mp_tracked_share share = mp_tracked_share_of(tracked_pools, id);
        if (share == MP_TRACKED_SOME && splits_pools)
            share = MP_TRACKED_NONE;
        if (share != MP_TRACKED_ALL || !mp_request_is_untracked(request))
            json_array_append_new(pools, mp_pool_json(id, g_hash_table_lookup(names, item->data), share));
    }
    return pools;
}

static void add_death(struct mp_http_request *request, GPtrArray *sentences)
{
    int signal = mp_command_signal(request->db, &request->error);
    if (signal)
        g_ptr_array_insert(
            sentences, 0, g_strdup_printf("the program died of signal %d (%s)", signal, g_strsignal(signal)));
}

json_t *mp_api_status(struct mp_http_request *request)
{
    g_autofree char *file = g_path_get_basename(mp_capture_path(request->capture));
    g_autoptr(GPtrArray) sentences = mp_capture_notices(request->db, &request->error);
    add_death(request, sentences);
    json_t *notices = json_array();
    for (guint i = 0; i < sentences->len; i++)
        json_array_append_new(notices, mp_json_text(sentences->pdata[i]));
    g_autoptr(GHashTable) tracked_pools = mp_tracked_pools(request->db, &request->error);
    return json_pack("{s:o, s:o, s:o, s:o, s:b, s:b}", "file", mp_json_text(file), "notices", notices,
                     "capture", capture_json(request), "pools", pools_json(request, tracked_pools),
                     "has_tracked", g_hash_table_size(tracked_pools) > 0, "unfreed_differs",
                     mp_unfreed_exceeds_live(request->db, &request->error));
}
