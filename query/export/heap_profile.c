#include "query/export/heap_profile.h"

#include "query/analysis/capture_facts.h"
#include "query/analysis/notices.h"
#include "query/analysis/site_table.h"
#include "query/export/pprof_writer.h"

/* The slots of a site table. */
enum { ALLOCATED_BEFORE, LIVE_BEFORE, ALLOCATED, LIVE };

struct mp_heap_profile {
    struct mp_pprof *writer;
    GHashTable
        *remembered; /* mp_site_table, by the time at which its capture began: a path can change hands */
    GError **error;
};

struct mp_heap_profile *mp_heap_profile_begin(FILE *out, bool shows_allocations, GError **error)
{
    struct mp_heap_profile *profile = g_new(struct mp_heap_profile, 1);
    struct mp_pprof *writer = mp_pprof_open(out, error);
    *profile = (struct mp_heap_profile){
        writer,
        g_hash_table_new_full(g_double_hash, g_double_equal, g_free, (GDestroyNotify)mp_site_table_free),
        error};

    /* Scrapers expect exactly these, in this order. */
    Pprof__ValueType types[] = {mp_pprof_value_type(writer, "alloc_objects", "count"),
                                mp_pprof_value_type(writer, "alloc_space", "bytes"),
                                mp_pprof_value_type(writer, "inuse_objects", "count"),
                                mp_pprof_value_type(writer, "inuse_space", "bytes")};
    Pprof__ValueType *pointers[] = {&types[0], &types[1], &types[2], &types[3]};
    Pprof__ValueType period = mp_pprof_value_type(writer, "space", "bytes");
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_sample_type = G_N_ELEMENTS(pointers);
    part.sample_type = pointers;
    part.default_sample_type = shows_allocations ? types[1].type : 0;
    part.period_type = &period;
    part.period = 1;
    mp_pprof_write(writer, &part);
    return profile;
}

static void add_totals(mp_site_table *table, const mp_scope *scope, GError **error)
{
    g_autoptr(GArray) allocated = mp_caller_totals(scope, MP_MEASURE_BYTES, error);
    g_autoptr(GArray) live = mp_caller_totals(scope, MP_MEASURE_LIVE, error);
    mp_site_table_add(table, allocated);
    mp_site_table_add(table, live);
}

void mp_heap_profile_remember(struct mp_heap_profile *profile, const mp_scope *scope)
{
    double started_unix = mp_capture_facts_read(scope->db, profile->error).started_unix;
    mp_site_table *table = mp_site_table_new();
    add_totals(table, scope, profile->error);
    g_hash_table_replace(profile->remembered, g_memdup2(&started_unix, sizeof started_unix), table);
}

static mp_site_table *take_remembered(struct mp_heap_profile *profile, const mp_scope *scope)
{
    double started_unix = mp_capture_facts_read(scope->db, profile->error).started_unix;
    g_autofree void *key = NULL;
    void *table;
    if (g_hash_table_steal_extended(profile->remembered, &started_unix, &key, &table))
        return table;
    table = mp_site_table_new();
    mp_site_table_add(table, NULL);
    mp_site_table_add(table, NULL);
    return table;
}

static void write_notices(struct mp_heap_profile *profile, sqlite3 *db)
{
    g_autoptr(GPtrArray) notices = mp_capture_notices(db, profile->error);
    for (guint i = 0; i < notices->len; i++) {
        int64_t comment = mp_pprof_string(profile->writer, notices->pdata[i]);
        Pprof__Profile part = PPROF__PROFILE__INIT;
        part.n_comment = 1;
        part.comment = &comment;
        mp_pprof_write(profile->writer, &part);
    }
}

void mp_heap_profile_add(struct mp_heap_profile *profile, const mp_scope *scope)
{
    GError **error = profile->error;
    g_autoptr(mp_site_table) table = take_remembered(profile, scope);
    g_autoptr(GHashTable) pools = mp_pool_names(scope->db, error);
    add_totals(table, scope, error);
    mp_pprof_begin_capture(profile->writer, scope->db);
    write_notices(profile, scope->db);
    for (guint i = 0; i < table->rows->len && !*error; i++) {
        const struct mp_site_row *site = table->rows->pdata[i];
        struct mp_amount allocated =
            mp_amount_less(site->amounts[ALLOCATED], site->amounts[ALLOCATED_BEFORE]);
        struct mp_amount live = mp_amount_less(site->amounts[LIVE], site->amounts[LIVE_BEFORE]);
        int64_t values[] = {allocated.count, allocated.bytes, live.count, live.bytes};
        if (allocated.count || allocated.bytes || live.count || live.bytes)
            mp_pprof_write_sample(profile->writer,
                                  mp_stacks_shown(scope->stacks, site->callers_id, site->stack_id, error),
                                  g_hash_table_lookup(pools, GSIZE_TO_POINTER(site->pool_id)), site->tracked,
                                  values, G_N_ELEMENTS(values));
    }
}

void mp_heap_profile_end(struct mp_heap_profile *profile, int64_t duration_ns)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.time_nanos = g_get_real_time() * 1000;
    part.duration_nanos = duration_ns;
    mp_pprof_write(profile->writer, &part);
    mp_pprof_close(profile->writer);
    g_hash_table_unref(profile->remembered);
    g_free(profile);
}
