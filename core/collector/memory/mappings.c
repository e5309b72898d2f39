#include "core/collector/memory/mappings.h"

#include "core/collector/address_tree.h"

struct mp_mapping_site {
    uint32_t id, stack_id;
    enum mp_mapping_kind kind;
    uint64_t live_bytes, peak_bytes;
    int64_t resident_bytes, peak_resident_bytes; /* -1 until measured */
    struct mp_amount total;
    bool changed;
};

struct mp_mappings {
    GTree *pieces;     /* by start; they never overlap */
    GHashTable *sites; /* by stack and kind */
};

struct mp_mappings *mp_mappings_new(void)
{
    struct mp_mappings *mappings = g_new(struct mp_mappings, 1);
    mappings->pieces = mp_address_tree_new();
    mappings->sites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return mappings;
}

void mp_mappings_free(struct mp_mappings *mappings)
{
    g_tree_unref(mappings->pieces);
    g_hash_table_unref(mappings->sites);
    g_free(mappings);
}

static void insert(struct mp_mappings *mappings, struct mp_piece piece)
{
    if (piece.span.start < piece.span.end)
        g_tree_insert(mappings->pieces, (void *)piece.span.start, g_memdup2(&piece, sizeof piece));
}

/* The piece that holds `address`, or else the next one, or NULL. */
static const struct mp_piece *piece_from(const struct mp_mappings *mappings, uint64_t address)
{
    const struct mp_piece *piece = mp_address_tree_floor(mappings->pieces, address);
    if (piece && piece->span.end > address)
        return piece;
    GTreeNode *after = g_tree_upper_bound(mappings->pieces, (void *)address);
    return after ? g_tree_node_value(after) : NULL;
}

/* With a `stamp`, spares what was mapped after it. */
static void cut(struct mp_mappings *mappings, struct mp_span hole, const uint64_t *stamp)
{
    const struct mp_piece *found;
    for (uint64_t next = hole.start; next < hole.end && (found = piece_from(mappings, next));) {
        struct mp_piece before = *found, after = *found;
        next = found->span.end;
        if (found->span.start >= hole.end || (stamp && found->site && (int64_t)(found->stamp - *stamp) > 0))
            continue;
        before.span.end = MAX(hole.start, found->span.start);
        after.span.start = MIN(hole.end, found->span.end);
        if (found->site) {
            found->site->live_bytes -= after.span.start - before.span.end;
            found->site->changed = true;
        }
        g_tree_remove(mappings->pieces, (void *)before.span.start);
        insert(mappings, before);
        insert(mappings, after);
    }
}

static struct mp_mapping_site *find_site(struct mp_ledger *ledger, struct mp_mappings *mappings,
                                         struct mp_origin *origin, enum mp_mapping_kind kind)
{
    mp_stacks_identify(ledger->stacks, origin);
    void *key = GSIZE_TO_POINTER((gsize)origin->stack_id * MP_MAPPING_KINDS + kind);
    struct mp_mapping_site *site = g_hash_table_lookup(mappings->sites, key);
    if (!site) {
        site = g_new(struct mp_mapping_site, 1);
        *site = (struct mp_mapping_site){.id = ++ledger->mapping_site_count,
                                         .stack_id = origin->stack_id,
                                         .kind = kind,
                                         .resident_bytes = -1,
                                         .peak_resident_bytes = -1};
        g_hash_table_insert(mappings->sites, key, site);
    }
    return site;
}

static struct mp_piece piece_of(const struct mp_note *note)
{
    const uint64_t *values = note->values, address_limit = UINT64_C(1) << 57;
    uint64_t start = MIN(values[0], address_limit);
    return (struct mp_piece){.span = {start, start + MIN(values[1], address_limit)},
                             .stamp = values[2],
                             .kind = (values[3] >> MP_SLOT_BITS) % MP_MAPPING_KINDS};
}

void mp_mappings_map(struct mp_ledger *ledger, struct mp_thread *thread, const struct mp_note *note)
{
    struct mp_mappings *mappings = thread->process->mappings;
    struct mp_piece piece = piece_of(note);
    if (piece.kind == MP_MAPPING_MOVED)
        piece.kind = thread->moving_kind;
    cut(mappings, piece.span, NULL);
    if (piece.kind < MP_MAPPING_MOVED && note->origin) {
        struct mp_mapping_site *site = piece.site = find_site(ledger, mappings, note->origin, piece.kind);
        site->total.count++;
        site->total.bytes += piece.span.end - piece.span.start;
        site->live_bytes += piece.span.end - piece.span.start;
        site->peak_bytes = MAX(site->peak_bytes, site->live_bytes);
        site->changed = true;
    }
    insert(mappings, piece);
}

void mp_mappings_unmap(struct mp_thread *thread, const struct mp_note *note)
{
    struct mp_mappings *mappings = thread->process->mappings;
    struct mp_piece hole = piece_of(note);
    const struct mp_piece *old = piece_from(mappings, hole.span.start);
    bool known = old && old->span.start <= hole.span.start;
    if (hole.kind == MP_MAPPING_MOVED)
        thread->moving_kind = known ? old->kind : MP_MAPPING_ANONYMOUS;
    else if (hole.kind == MP_MAPPING_SHARED && known)
        hole.span.end = old->span.end;
    cut(mappings, hole.span, &hole.stamp);
}

GArray *mp_mappings_copy(const struct mp_mappings *mappings)
{
    GArray *pieces =
        g_array_sized_new(false, false, sizeof(struct mp_piece), g_tree_nnodes(mappings->pieces));
    for (GTreeNode *node = g_tree_node_first(mappings->pieces); node; node = g_tree_node_next(node))
        g_array_append_vals(pieces, g_tree_node_value(node), 1);
    return pieces;
}

void mp_mappings_inherit(struct mp_mappings *mappings, const GArray *pieces)
{
    for (guint i = 0; i < pieces->len; i++) {
        struct mp_piece piece = g_array_index(pieces, struct mp_piece, i);
        piece.site = NULL;
        if (piece.kind != MP_MAPPING_RINGS) {
            cut(mappings, piece.span, NULL);
            insert(mappings, piece);
        }
    }
}

void mp_mappings_set_resident(struct mp_mappings *mappings, const GArray *pieces)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, mappings->sites);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct mp_mapping_site *site = value;
        site->changed |= site->resident_bytes > 0;
        site->resident_bytes = MIN(site->resident_bytes, 0);
    }
    for (guint i = 0; i < pieces->len; i++) {
        const struct mp_piece *piece = &g_array_index(pieces, struct mp_piece, i);
        struct mp_mapping_site *site = piece->site;
        if (site) {
            site->resident_bytes = MAX(site->resident_bytes, 0) + (int64_t)piece->resident_bytes;
            site->peak_resident_bytes = MAX(site->peak_resident_bytes, site->resident_bytes);
            site->changed = true;
        }
    }
}

void mp_mappings_write(struct mp_ledger *ledger, const struct mp_process *process)
{
    static const char *const kind_names[] = {"anonymous", "shared", "file", "brk"};
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, process->mappings->sites);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct mp_mapping_site *site = value;
        if (site->changed)
            mp_store_row(ledger->store, "REPLACE INTO mapping_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                         "iiitininii", (int64_t)site->id, (int64_t)process->id, (int64_t)site->stack_id,
                         kind_names[site->kind], site->live_bytes,
                         site->live_bytes ? site->resident_bytes : 0, site->peak_bytes,
                         site->peak_resident_bytes, site->total.bytes, site->total.count);
        site->changed = false;
    }
}
