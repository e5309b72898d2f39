#include "query/analysis/flows.h"

static const enum mp_measure measures[MP_FLOW_KINDS] = {
    [MP_FLOW_ALLOCATED] = MP_MEASURE_BYTES,
    [MP_FLOW_RETAINED] = MP_MEASURE_RETAINED,
    [MP_FLOW_FREED] = MP_MEASURE_FREED,
};

static gint by_site(gconstpointer a, gconstpointer b)
{
    const struct mp_flow *first = a, *second = b;
    return first->pool_id != second->pool_id ? MP_COMPARE(first->pool_id, second->pool_id)
                                             : MP_COMPARE(first->stack_id, second->stack_id);
}

static int64_t traffic_bytes(const struct mp_flow *flow)
{
    return MAX(flow->amounts[MP_FLOW_ALLOCATED].bytes, flow->amounts[MP_FLOW_FREED].bytes);
}

static gint busiest_first(gconstpointer a, gconstpointer b)
{
    return MP_COMPARE(traffic_bytes(b), traffic_bytes(a));
}

/* Adds to the last of `flows` if that is for the same site. */
static void accumulate(GArray *flows, struct mp_flow part)
{
    struct mp_flow *last = flows->len > 0 ? &g_array_index(flows, struct mp_flow, flows->len - 1) : NULL;
    if (!last || by_site(last, &part) != 0) {
        g_array_append_val(flows, part);
        return;
    }
    for (int kind = 0; kind < MP_FLOW_KINDS; kind++)
        mp_amount_add(&last->amounts[kind], part.amounts[kind]);
}

mp_flows *mp_flows_find(const mp_scope *scope, bool with_frees, GError **error)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct mp_flow));
    for (int kind = 0; kind < (with_frees ? MP_FLOW_KINDS : MP_FLOW_FREED); kind++) {
        g_autoptr(GArray) totals = mp_site_totals(scope, measures[kind], error);
        if (!totals)
            return NULL;
        for (guint i = 0; i < totals->len; i++) {
            const struct mp_stack_total *total = &g_array_index(totals, struct mp_stack_total, i);
            struct mp_flow part = {.pool_id = total->pool_id, .stack_id = total->stack_id};
            part.amounts[kind] = (struct mp_amount){total->bytes, total->count};
            g_array_append_val(parts, part);
        }
    }
    g_array_sort(parts, by_site);
    mp_flows *flows = g_new(mp_flows, 1);
    flows->pools = g_array_new(FALSE, FALSE, sizeof(struct mp_flow));
    flows->sites = g_array_new(FALSE, FALSE, sizeof(struct mp_flow));
    for (guint i = 0; i < parts->len; i++) {
        struct mp_flow part = g_array_index(parts, struct mp_flow, i);
        accumulate(flows->sites, part);
        part.stack_id = 0;
        accumulate(flows->pools, part);
    }
    g_array_sort(flows->pools, busiest_first);
    g_array_sort(flows->sites, busiest_first);
    return flows;
}

void mp_flows_free(mp_flows *flows)
{
    g_array_unref(flows->pools);
    g_array_unref(flows->sites);
    g_free(flows);
}
