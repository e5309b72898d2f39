#include "core/collector/memory/mappings.h"

#include "core/collector/address_tree.h"
#include "core/collector/intake/origins.h"

struct mp_mappings {
    GTree *ranges;        /* by start; they never overlap */
    GHashTable *accounts; /* by stack and kind */
    struct mp_mapping_sites *sites;
    uint32_t process_id;
    uint64_t bytes[MP_MAPPING_KINDS], peak_bytes[MP_MAPPING_KINDS];
};

struct mp_mappings *mp_mappings_new(struct mp_mapping_sites *sites, uint32_t process_id)
{
    struct mp_mappings mappings = {.ranges = mp_address_tree_new(),
                                   .accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                   .sites = sites,
                                   .process_id = process_id};
    return g_memdup2(&mappings, sizeof mappings);
}

void mp_mappings_end(struct mp_mappings *mappings, uint64_t time_ns)
{
    mp_mapping_sites_retire(mappings->sites, mappings->accounts, time_ns);
    g_tree_unref(mappings->ranges);
    g_free(mappings);
}

static void insert(struct mp_mappings *mappings, struct mp_mapped_range range)
{
    if (range.span.start < range.span.end)
        g_tree_insert(mappings->ranges, (void *)range.span.start, g_memdup2(&range, sizeof range));
}

/* The range that holds `address`, or else the next one, or NULL. */
static const struct mp_mapped_range *range_from(const struct mp_mappings *mappings, uint64_t address)
{
    const struct mp_mapped_range *range = mp_address_tree_floor(mappings->ranges, address);
    if (range && range->span.end > address)
        return range;
    GTreeNode *after = g_tree_upper_bound(mappings->ranges, (void *)address);
    return after ? g_tree_node_value(after) : NULL;
}

/* With a `stamp`, spares what was mapped after it. */
static void cut(struct mp_mappings *mappings, struct mp_span hole, const uint64_t *stamp, uint64_t time_ns)
{
    const struct mp_mapped_range *found;
    for (uint64_t next = hole.start; next < hole.end && (found = range_from(mappings, next));) {
        struct mp_mapped_range before = *found, after = *found;
        next = found->span.end;
        if (found->span.start >= hole.end ||
            (stamp && found->account && (int64_t)(found->stamp - *stamp) > 0))
            continue;
        before.span.end = MAX(hole.start, found->span.start);
        after.span.start = MIN(hole.end, found->span.end);
        mappings->bytes[found->kind] -= after.span.start - before.span.end;
        if (found->account)
            mp_mapping_sites_change(mappings->sites, found->account,
                                    -(int64_t)(after.span.start - before.span.end), time_ns);
        g_tree_remove(mappings->ranges, (void *)before.span.start);
        insert(mappings, before);
        insert(mappings, after);
    }
}

static struct mp_mapping_account *find_account(struct mp_mappings *mappings, uint32_t stack,
                                               enum mp_mapping_kind kind)
{
    void *key = GSIZE_TO_POINTER((gsize)stack * MP_MAPPING_KINDS + kind);
    struct mp_mapping_account *account = g_hash_table_lookup(mappings->accounts, key);
    if (!account) {
        account = g_new(struct mp_mapping_account, 1);
        *account =
            (struct mp_mapping_account){.process_id = mappings->process_id, .stack = stack, .kind = kind};
        g_hash_table_insert(mappings->accounts, key, account);
    }
    return account;
}

static struct mp_mapped_range range_of(const struct mp_note *note)
{
    const uint64_t *values = note->values, address_limit = UINT64_C(1) << 57;
    uint64_t start = MIN(values[0], address_limit);
    return (struct mp_mapped_range){.span = {start, start + MIN(values[1], address_limit)},
                                    .stamp = values[2],
                                    .kind = (values[3] >> MP_SLOT_BITS) % MP_MAPPING_KINDS};
}

static void map(struct mp_mappings *mappings, struct mp_mapped_range range, const struct mp_origin *origin,
                uint64_t time_ns)
{
    cut(mappings, range.span, NULL, time_ns);
    if (range.kind < MP_MAPPING_MOVED && origin) {
        range.account = find_account(mappings, origin->stack, range.kind);
        mp_mapping_sites_change(mappings->sites, range.account, (int64_t)(range.span.end - range.span.start),
                                time_ns);
    }
    insert(mappings, range);
    mappings->bytes[range.kind] += range.span.end - range.span.start;
    mappings->peak_bytes[range.kind] = MAX(mappings->peak_bytes[range.kind], mappings->bytes[range.kind]);
}

uint64_t mp_mappings_peak_bytes(const struct mp_mappings *mappings, enum mp_mapping_kind kind)
{
    return mappings->peak_bytes[kind];
}

static void unmap(struct mp_mappings *mappings, struct mp_mapped_range hole,
                  enum mp_mapping_kind *moving_kind, uint64_t time_ns)
{
    const struct mp_mapped_range *old = range_from(mappings, hole.span.start);
    bool known = old && old->span.start <= hole.span.start;
    if (hole.kind == MP_MAPPING_MOVED)
        *moving_kind = known ? old->kind : MP_MAPPING_ANONYMOUS;
    else if (hole.kind == MP_MAPPING_SHARED && known)
        hole.span.end = old->span.end;
    cut(mappings, hole.span, &hole.stamp, time_ns);
}

void mp_mappings_apply(struct mp_mappings *mappings, const struct mp_note *note,
                       enum mp_mapping_kind *moving_kind, uint64_t time_ns)
{
    struct mp_mapped_range range = range_of(note);
    if (note->kind == MP_NOTE_UNMAP) {
        unmap(mappings, range, moving_kind, time_ns);
        return;
    }
    if (range.kind == MP_MAPPING_MOVED)
        range.kind = *moving_kind;
    map(mappings, range, note->origin, time_ns);
}

GArray *mp_mappings_copy(const struct mp_mappings *mappings)
{
    GArray *ranges =
        g_array_sized_new(false, false, sizeof(struct mp_mapped_range), g_tree_nnodes(mappings->ranges));
    for (GTreeNode *node = g_tree_node_first(mappings->ranges); node; node = g_tree_node_next(node))
        g_array_append_vals(ranges, g_tree_node_value(node), 1);
    return ranges;
}

void mp_mappings_inherit(struct mp_mappings *mappings, const GArray *ranges, uint64_t time_ns)
{
    for (guint i = 0; i < ranges->len; i++) {
        struct mp_mapped_range range = g_array_index(ranges, struct mp_mapped_range, i);
        range.account = NULL;
        if (range.kind != MP_MAPPING_RINGS)
            map(mappings, range, NULL, time_ns);
    }
}

void mp_mappings_set_resident(struct mp_mappings *mappings, const GArray *ranges, uint64_t time_ns)
{
    for (guint i = 0; i < ranges->len; i++) {
        const struct mp_mapped_range *range = &g_array_index(ranges, struct mp_mapped_range, i);
        if (range->account)
            range->account->resident_bytes += range->resident_bytes;
    }
    mp_mapping_sites_measure(mappings->sites, mappings->accounts, time_ns);
}
