#include "core/collector/timing/zone_sweep.h"

#include "core/store/format.h"
#include "core/store/schema/zones.h"

enum { NEW_NODES_A_SWEEP = 128, SPARE_IDS = 1 << 23 };

struct mp_zone_sweep {
    struct mp_zones *zones;
    struct mp_account_table *accounts;
    GPtrArray *orphans;
    uint32_t nodes_at_sweep, kept_count;
};

struct mp_zone_sweep *mp_zone_sweep_new(struct mp_zones *zones, struct mp_account_table *accounts)
{
    struct mp_zone_sweep sweep = {.zones = zones, .accounts = accounts, .orphans = g_ptr_array_new()};
    return g_memdup2(&sweep, sizeof sweep);
}

void mp_zone_sweep_adopt(struct mp_zone_sweep *sweep, struct mp_process_zones *process)
{
    g_ptr_array_extend(sweep->orphans, process->nodes, NULL, NULL);
    g_ptr_array_set_size(process->nodes, 0);
}

/* False if its figures may still change. */
static bool free_accounts(struct mp_zone_sweep *sweep, struct mp_zone_node *node)
{
    /* A suspended fiber may have zones in the tree of a thread that has ended. */
    return !node->active && !node->stray_count && !node->memory.changed &&
           mp_account_table_free_zone(sweep->accounts, &node->memory);
}

static void free_node(struct mp_zone_sweep *sweep, struct mp_zone_node *node)
{
    struct mp_table *nodes = &sweep->zones->nodes_by_key;
    mp_table_remove(nodes, mp_table_probe(nodes, node->key));
    MP_STORE(sweep->zones->store, final_zone_node, node->memory.id);
    g_free(node->path);
    g_free(node->declared_path);
    g_free(node);
}

/*
 * memprof_read_zones still has to count it. A node with id 0 holds the sum for each name; returns a new one.
 */
static struct mp_zone_node *add_to_sum(GHashTable *sums, const struct mp_zone_node *node)
{
    struct mp_zone_node *sum = g_hash_table_lookup(sums, node->site->name), *added = NULL;
    if (!sum) {
        sum = added = g_new0(struct mp_zone_node, 1);
        sum->site = node->site;
        g_hash_table_insert(sums, (char *)node->site->name, sum);
    }
    sum->times.calls += node->times.calls;
    sum->times.total_ns += node->name_recurs ? 0 : node->times.total_ns;
    sum->times.self_ns += node->times.self_ns;
    return added;
}

void mp_zone_sweep_process(struct mp_zone_sweep *sweep, struct mp_process_zones *process, GHashTable *running)
{
    g_autoptr(GHashTable) sums = g_hash_table_new(NULL, NULL);
    guint kept = 0;
    for (guint i = 0; i < process->nodes->len; i++) {
        struct mp_zone_node *node = process->nodes->pdata[i], *keeper = node;
        bool in_recent_frame = process->frame && node->frame + 1 >= process->frame;
        if (!node->memory.id) {
            g_hash_table_insert(sums, (char *)node->site->name, node);
        } else if (!g_hash_table_contains(running, GUINT_TO_POINTER(node->thread_id)) && !in_recent_frame &&
                   free_accounts(sweep, node)) {
            keeper = add_to_sum(sums, node);
            free_node(sweep, node);
        }
        if (keeper)
            process->nodes->pdata[kept++] = keeper;
    }
    g_ptr_array_set_size(process->nodes, (int)kept);
    sweep->kept_count += kept;
}

bool mp_zone_sweep_begin(struct mp_zone_sweep *sweep)
{
    /* Those that stayed are looked at again only after half as many new ones. */
    if (sweep->zones->node_count - sweep->nodes_at_sweep < NEW_NODES_A_SWEEP + sweep->kept_count / 2)
        return false;
    sweep->nodes_at_sweep = sweep->zones->node_count;
    sweep->kept_count = 0;
    sweep->zones->is_out_of_ids =
        MAX(sweep->zones->node_count, sweep->accounts->by_id.count) > MP_MAX_ROW_ID - SPARE_IDS;
    for (guint i = 0; i < sweep->orphans->len; i++) {
        struct mp_zone_node *node = sweep->orphans->pdata[i];
        if (!node->memory.id)
            g_free(node);
        else if (free_accounts(sweep, node))
            free_node(sweep, node);
        else
            sweep->orphans->pdata[sweep->kept_count++] = node;
    }
    g_ptr_array_set_size(sweep->orphans, (int)sweep->kept_count);
    return true;
}
