#include "query/analysis/regrowth.h"

#include "query/analysis/capture_facts.h"
#include "query/analysis/regrowth_evidence.h"
#include "query/analysis/size_counts.h"
#include "query/analysis/total_list.h"

enum { RESERVE_PERCENT = 90 };

struct site {
    struct mp_regrowth_site figures; /* it begins with the key of mp_site_hash */
    uint32_t type_group;             /* of its elements, or 0 */
    mp_size_counts *final_sizes;
    int64_t element_bytes; /* 0 until a container tells it, -1 if two differ */
};

struct container {
    int64_t largest_bytes, element_bytes;
    GSList *sites;
};

/* Where one source's steps of one sort, by realloc or by copying, are counted. */
struct counter {
    struct site *site;
    guint index; /* in its by_callers */
};

struct search {
    const mp_regrowth_evidence *evidence;
    GHashTable *sites;
    GArray *counters;  /* two for each source */
    bool has_summary;  /* which counts the reallocs, also those whose events are gone */
    bool has_seen_all; /* so a container's first block is known */
};

static gboolean same_site(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return mp_site_equal(a, b) && a->figures.kind == b->figures.kind && a->type_group == b->type_group;
}

/* Adds a total to the callers of its site. `grower` is NULL for reallocs, as the summary tier has none. */
static struct counter add_total(struct search *search, struct mp_stack_total total,
                                const struct mp_grower *grower)
{
    struct site key = {.figures = {.pool_id = total.pool_id,
                                   .stack_id = total.stack_id,
                                   .kind = grower ? grower->container : MP_OTHER_CONTAINER},
                       .type_group = grower && grower->is_typed ? grower->groups[MP_SAME_CODE] : 0};
    struct site *site = g_hash_table_lookup(search->sites, &key);
    if (!site) {
        key.final_sizes = mp_size_counts_new();
        key.figures.by_callers = g_array_new(FALSE, FALSE, sizeof total);
        g_hash_table_add(search->sites, site = g_memdup2(&key, sizeof key));
    }
    return (struct counter){site, g_array_append_val(site->figures.by_callers, total)->len - 1};
}

static void clear_figures(void *figures)
{
    g_clear_pointer(&((struct mp_regrowth_site *)figures)->by_callers, g_array_unref);
}

static void free_site(void *site)
{
    mp_size_counts_free(((struct site *)site)->final_sizes);
    clear_figures(site);
    g_free(site);
}

static bool admits(void *data, const struct mp_succession *step)
{
    return mp_regrowth_is_evident(((struct search *)data)->evidence, step);
}

static void end(void *data G_GNUC_UNUSED, void *chain)
{
    g_autofree struct container *container = chain;
    for (const GSList *item = container->sites; item; item = item->next) {
        struct site *site = item->data;
        site->figures.container_count++;
        mp_size_counts_add(site->final_sizes, container->largest_bytes, 1);
        if (container->element_bytes && site->element_bytes != container->element_bytes)
            site->element_bytes = site->element_bytes ? -1 : container->element_bytes;
    }
    g_slist_free(container->sites);
}

/* A vector that grows from nothing begins with room for one element. */
static int64_t find_element_bytes(const struct search *search, const struct mp_succession *first)
{
    const struct mp_grower *grower = &first->old->grower;
    bool began_empty = search->has_seen_all && grower->container == MP_VECTOR && grower->is_typed &&
                       first->old_size == first->old->smallest_size;
    return began_empty ? first->old_size : first->new->grower.bucket_bytes;
}

static void count_step(struct search *search, const struct mp_succession *step, struct container *container)
{
    const struct mp_source *source = step->new;
    struct counter *counter =
        &MP_SLOT(search->counters, struct counter, 2 * source->number + step->is_realloc);
    if (!counter->site) {
        struct mp_stack_total none = {.pool_id = source->account.pool_id,
                                      .stack_id = source->account.stack_id,
                                      .callers_id = source->callers_id};
        *counter = add_total(search, none, step->is_realloc ? NULL : &source->grower);
    }
    struct site *site = counter->site;
    if (!g_slist_find(container->sites, site))
        container->sites = g_slist_prepend(container->sites, site);
    site->figures.copy_count += !step->is_realloc;
    if (step->is_realloc && search->has_summary)
        return;
    struct mp_stack_total *total =
        &g_array_index(site->figures.by_callers, struct mp_stack_total, counter->index);
    mp_add(&total->bytes, step->old_size);
    total->count++;
}

static void *follow(void *data, const struct mp_succession *step, void *chain)
{
    struct container *container = chain;
    if (step->new_size <= step->old_size) {
        if (container && !step->is_realloc)
            end(data, g_steal_pointer(&container));
        return container;
    }
    if (!container) {
        container = g_new0(struct container, 1);
        container->element_bytes = find_element_bytes(data, step);
    }
    container->largest_bytes = MAX(container->largest_bytes, step->new_size);
    if (step->is_chosen)
        count_step(data, step, container);
    return container;
}

static void add_reallocs_from_summary(struct search *search, const mp_scope *scope, GError **error)
{
    g_autofree char *chosen = mp_scope_summary(scope, MP_BY_CALLERS);
    g_autoptr(mp_statement) row = mp_sql_prepare(
        scope->db, error,
        "SELECT pool_id, stack_id, realloc_bytes, realloc_count, callers_id %s AND realloc_count > 0",
        chosen);
    while (mp_sql_next(row, error)) {
        struct mp_stack_total total = {.pool_id = sqlite3_column_int64(row, 0),
                                       .stack_id = sqlite3_column_int64(row, 1),
                                       .bytes = sqlite3_column_int64(row, 2),
                                       .count = sqlite3_column_int64(row, 3),
                                       .callers_id = sqlite3_column_int64(row, 4)};
        add_total(search, total, NULL);
    }
}

static int most_bytes_first(const void *left, const void *right)
{
    const struct mp_regrowth_site *a = left, *b = right;
    if (a->steps.bytes != b->steps.bytes)
        return MP_COMPARE(b->steps.bytes, a->steps.bytes);
    if (a->stack_id != b->stack_id)
        return MP_COMPARE(a->stack_id, b->stack_id);
    if (a->pool_id != b->pool_id)
        return MP_COMPARE(a->pool_id, b->pool_id);
    return a->kind != b->kind ? MP_COMPARE(a->kind, b->kind) : MP_COMPARE(a->steps.count, b->steps.count);
}

static void sum_up(struct site *site)
{
    struct mp_regrowth_site *figures = &site->figures;
    for (guint i = figures->by_callers->len; i-- > 0;) {
        struct mp_stack_total *total = &g_array_index(figures->by_callers, struct mp_stack_total, i);
        total->value = total->bytes;
        mp_amount_add(&figures->steps, (struct mp_amount){total->bytes, total->count});
        if (total->count == 0)
            g_array_remove_index_fast(figures->by_callers, i);
    }
    figures->reserve_bytes = mp_size_counts_percentile(site->final_sizes, RESERVE_PERCENT);
    figures->largest_bytes = mp_size_counts_percentile(site->final_sizes, 100);
    if (site->element_bytes > 0 && figures->reserve_bytes % site->element_bytes == 0)
        figures->reserve_elements = figures->reserve_bytes / site->element_bytes;
}

static GArray *list_sites(GHashTable *sites)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct mp_regrowth_site));
    g_array_set_clear_func(list, clear_figures);
    g_autoptr(GList) keys = g_hash_table_get_keys(sites);
    for (const GList *item = keys; item; item = item->next) {
        struct site *site = item->data;
        sum_up(site);
        if (site->figures.steps.count == 0)
            continue;
        g_array_append_val(list, site->figures);
        site->figures.by_callers = NULL;
    }
    g_array_sort(list, most_bytes_first);
    return list;
}

static bool has_every_block(sqlite3 *db, GError **error)
{
    struct mp_capture_facts facts = mp_capture_facts_read(db, error);
    return !facts.paused_ns && !facts.dropped_before_ns && !facts.lost_events &&
           !mp_sql_integer(db, error, "SELECT attached_bytes NOT NULL FROM capture_info");
}

GArray *mp_regrowth_sites(const mp_scope *scope, GError **error)
{
    g_autoptr(mp_successions) successions = mp_successions_new(scope, error);
    g_autoptr(mp_regrowth_evidence) evidence = mp_regrowth_evidence_gather(successions);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(mp_site_hash, same_site, free_site, NULL);
    g_autoptr(GArray) counters = g_array_new(FALSE, TRUE, sizeof(struct counter));
    struct search search = {.evidence = evidence,
                            .sites = sites,
                            .counters = counters,
                            .has_summary = mp_scope_fits_summary(scope),
                            .has_seen_all = has_every_block(scope->db, error)};
    mp_successions_walk(successions, &(struct mp_succession_handler){admits, follow, end}, &search);
    if (search.has_summary)
        add_reallocs_from_summary(&search, scope, error);
    return *error ? NULL : list_sites(sites);
}
