/* pprof profiles. The sample types have the names of Go's, which Pyroscope and Parca know. */
#include "query/analysis/capture_facts.h"
#include "query/analysis/leaks.h"
#include "query/analysis/site_table.h"
#include "query/export/export.h"
#include "query/export/pprof_writer.h"

enum unit { UNIT_COUNT, UNIT_BYTES, UNIT_NANOSECONDS };

static const char *const unit_names[] = {"count", "bytes", "nanoseconds"};

/* Of two types for one measure, the later is shown first. */
static const struct sample_type {
    const char *name;
    enum mp_measure measure;
    enum unit unit;
} sample_types[] = {
    {"alloc_objects", MP_MEASURE_BYTES, UNIT_COUNT},     {"alloc_space", MP_MEASURE_BYTES, UNIT_BYTES},
    {"inuse_objects", MP_MEASURE_LIVE, UNIT_COUNT},      {"inuse_space", MP_MEASURE_LIVE, UNIT_BYTES},
    {"unfreed_space", MP_MEASURE_UNFREED, UNIT_BYTES},   {"peak_space", MP_MEASURE_PEAK, UNIT_BYTES},
    {"lost_objects", MP_MEASURE_LOST, UNIT_COUNT},       {"lost_space", MP_MEASURE_LOST, UNIT_BYTES},
    {"leaked_space", MP_MEASURE_LEAKED, UNIT_BYTES},     {"freed_space", MP_MEASURE_FREED, UNIT_BYTES},
    {"retained_space", MP_MEASURE_RETAINED, UNIT_BYTES}, {"samples", MP_MEASURE_CPU, UNIT_COUNT},
    {"cpu", MP_MEASURE_CPU, UNIT_NANOSECONDS},
};

struct profile {
    const struct mp_export *export;
    struct mp_pprof *writer;
    struct mp_capture_facts facts;
    int64_t cpu_period_ns; /* 0 without CPU samples */
    size_t type_count;
    const struct sample_type *types[G_N_ELEMENTS(sample_types)];
    unsigned slots[G_N_ELEMENTS(sample_types)]; /* of each type in `sites` */
    mp_site_table *sites;
};

static bool includes(const struct profile *profile, enum mp_measure measure, GError **error)
{
    const struct mp_export *export = profile->export;
    if (measure == export->measure || export->measure == MP_MEASURE_CPU)
        return measure == export->measure;
    if (measure == MP_MEASURE_CPU)
        return profile->cpu_period_ns > 0 && !export->scope->pool_ids;
    /* Without a scan, a column of zeros would claim that nothing was lost. */
    g_autofree char *unscanned =
        measure == MP_MEASURE_LOST ? mp_leaks_unknown_reason(export->scope, error) : NULL;
    return measure == MP_MEASURE_BYTES || measure == MP_MEASURE_LIVE || measure == MP_MEASURE_PEAK ||
           (measure == MP_MEASURE_LOST && !unscanned);
}

/* Totals by count have the bytes too. */
static bool is_chosen(const struct profile *profile, enum mp_measure measure)
{
    return measure ==
           (profile->export->measure == MP_MEASURE_COUNT ? MP_MEASURE_BYTES : profile->export->measure);
}

static void gather(struct profile *profile, GError **error)
{
    const struct sample_type *previous = NULL;
    unsigned slot = 0;
    for (const struct sample_type *type = sample_types; type < sample_types + G_N_ELEMENTS(sample_types);
         type++) {
        if (*error || !includes(profile, type->measure, error))
            continue;
        if (!previous || previous->measure != type->measure) {
            g_autoptr(GArray) totals = is_chosen(profile, type->measure)
                                           ? mp_export_totals(profile->export, error)
                                           : mp_caller_totals(profile->export->scope, type->measure, error);
            slot = mp_site_table_add(profile->sites, totals);
        }
        profile->slots[profile->type_count] = slot;
        profile->types[profile->type_count++] = previous = type;
    }
}

static Pprof__ValueType value_type(struct mp_pprof *writer, const char *name, enum unit unit)
{
    return mp_pprof_value_type(writer, name, unit_names[unit]);
}

static void write_types(const struct profile *profile)
{
    enum mp_measure measure = profile->export->measure;
    Pprof__ValueType types[G_N_ELEMENTS(sample_types)], *pointers[G_N_ELEMENTS(sample_types)];
    Pprof__Profile part = PPROF__PROFILE__INIT;
    for (size_t i = 0; i < profile->type_count; i++) {
        types[i] = value_type(profile->writer, profile->types[i]->name, profile->types[i]->unit);
        pointers[i] = &types[i];
        if (profile->types[i]->measure == measure || (i == 0 && measure == MP_MEASURE_COUNT))
            part.default_sample_type = types[i].type;
    }
    part.n_sample_type = profile->type_count;
    part.sample_type = pointers;
    Pprof__ValueType period = measure == MP_MEASURE_CPU ? value_type(profile->writer, "cpu", UNIT_NANOSECONDS)
                                                        : value_type(profile->writer, "space", UNIT_BYTES);
    part.period_type = &period;
    part.period = measure == MP_MEASURE_CPU ? profile->cpu_period_ns : 1;
    mp_pprof_write(profile->writer, &part);
}

static void write_circumstances(const struct profile *profile, GError **error)
{
    const mp_scope *scope = profile->export->scope;
    g_autoptr(GPtrArray) notices = mp_export_remarks(profile->export, error);
    g_autofree int64_t *comments = g_new(int64_t, notices->len);
    for (guint i = 0; i < notices->len; i++)
        comments[i] = mp_pprof_string(profile->writer, notices->pdata[i]);
    Pprof__Profile part = PPROF__PROFILE__INIT;
    part.n_comment = notices->len;
    part.comment = comments;
    /* A damaged capture may hold any number. */
    double start_ns = profile->facts.started_unix * 1e9 + (double)scope->from_ns;
    part.time_nanos = start_ns > 0 && start_ns < 9e18 ? (int64_t)start_ns : 0;
    part.duration_nanos = CLAMP(profile->facts.duration_ns, scope->from_ns, scope->to_ns) - scope->from_ns;
    mp_pprof_write(profile->writer, &part);
}

static void write_samples(const struct profile *profile, GError **error)
{
    g_autoptr(GHashTable) pools = mp_pool_names(profile->export->scope->db, error);
    for (guint row = 0; row < profile->sites->rows->len && !*error && !ferror(profile->export->out); row++) {
        const struct mp_site_row *site = profile->sites->rows->pdata[row];
        int64_t values[G_N_ELEMENTS(sample_types)];
        for (size_t i = 0; i < profile->type_count; i++) {
            struct mp_amount amount = site->amounts[profile->slots[i]];
            uint64_t scale = profile->types[i]->unit == UNIT_NANOSECONDS ? profile->cpu_period_ns : 1;
            values[i] =
                profile->types[i]->unit == UNIT_BYTES ? amount.bytes : (int64_t)(amount.count * scale);
        }
        mp_pprof_write_sample(
            profile->writer,
            mp_stacks_shown(profile->export->scope->stacks, site->callers_id, site->stack_id, error),
            g_hash_table_lookup(pools, GSIZE_TO_POINTER(site->pool_id)), site->tracked, values,
            profile->type_count);
    }
}

void mp_export_pprof(const struct mp_export *export, GError **error)
{
    sqlite3 *db = export->scope->db;
    g_autoptr(mp_site_table) sites = mp_site_table_new();
    struct mp_capture_facts facts = mp_capture_facts_read(db, error);
    struct profile profile = {
        .export = export,
        .facts = facts,
        .cpu_period_ns = facts.cpu_hz > 0 ? 1000000000 / facts.cpu_hz : 0,
        .sites = sites,
    };
    gather(&profile, error);
    if (*error)
        return;
    profile.writer = mp_pprof_open(export->out, error);
    mp_pprof_begin_capture(profile.writer, db);
    write_types(&profile);
    write_circumstances(&profile, error);
    write_samples(&profile, error);
    mp_pprof_close(profile.writer);
}
