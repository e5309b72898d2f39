#include "core/collector/memory/mappings.h"

#include "core/collector/address_tree.h"
#include "core/collector/intake/origins.h"

struct mp_mappings {
    GTree *pieces;        /* by start; they never overlap */
    GHashTable *accounts; /* by stack and kind */
    struct mp_mapping_sites *sites;
    uint32_t process_id;
    uint64_t bytes[MP_MAPPING_KINDS], peak_bytes[MP_MAPPING_KINDS];
};

struct mp_mappings *mp_mappings_new(struct mp_mapping_sites *sites, uint32_t process_id)
{
    struct mp_mappings mappings = {.pieces = mp_address_tree_new(),
                                   .accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                   .sites = sites,
                                   .process_id = process_id};
    return g_memdup2(&mappings, sizeof mappings);
}

void mp_mappings_end(struct mp_mappings *mappings, uint64_t time_ns)
{
    mp_mapping_sites_retire(mappings->sites, mappings->accounts, time_ns);
    g_tree_unref(mappings->pieces);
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
static void cut(struct mp_mappings *mappings, struct mp_span hole, const uint64_t *stamp, uint64_t time_ns)
{
    const struct mp_piece *found;
    for (uint64_t next = hole.start; next < hole.end && (found = piece_from(mappings, next));) {
        struct mp_piece before = *found, after = *found;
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
        g_tree_remove(mappings->pieces, (void *)before.span.start);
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

static struct mp_piece piece_of(const struct mp_note *note)
{
    const uint64_t *values = note->values, address_limit = UINT64_C(1) << 57;
    uint64_t start = MIN(values[0], address_limit);
    return (struct mp_piece){.span = {start, start + MIN(values[1], address_limit)},
                             .stamp = values[2],
                             .kind = (values[3] >> MP_SLOT_BITS) % MP_MAPPING_KINDS};
}

static void map(struct mp_mappings *mappings, struct mp_piece piece, const struct mp_origin *origin,
                uint64_t time_ns)
{
    cut(mappings, piece.span, NULL, time_ns);
    if (piece.kind < MP_MAPPING_MOVED && origin) {
        piece.account = find_account(mappings, origin->stack, piece.kind);
        mp_mapping_sites_change(mappings->sites, piece.account, (int64_t)(piece.span.end - piece.span.start),
                                time_ns);
    }
    insert(mappings, piece);
    mappings->bytes[piece.kind] += piece.span.end - piece.span.start;
    mappings->peak_bytes[piece.kind] = MAX(mappings->peak_bytes[piece.kind], mappings->bytes[piece.kind]);
}

uint64_t mp_mappings_peak_bytes(const struct mp_mappings *mappings, enum mp_mapping_kind kind)
{
    return mappings->peak_bytes[kind];
}

static void unmap(struct mp_mappings *mappings, struct mp_piece hole, enum mp_mapping_kind *moving_kind,
                  uint64_t time_ns)
{
    const struct mp_piece *old = piece_from(mappings, hole.span.start);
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
    struct mp_piece piece = piece_of(note);
    if (note->kind == MP_NOTE_UNMAP) {
        unmap(mappings, piece, moving_kind, time_ns);
        return;
    }
    if (piece.kind == MP_MAPPING_MOVED)
        piece.kind = *moving_kind;
    map(mappings, piece, note->origin, time_ns);
}

GArray *mp_mappings_copy(const struct mp_mappings *mappings)
{
    GArray *pieces =
        g_array_sized_new(false, false, sizeof(struct mp_piece), g_tree_nnodes(mappings->pieces));
    for (GTreeNode *node = g_tree_node_first(mappings->pieces); node; node = g_tree_node_next(node))
        g_array_append_vals(pieces, g_tree_node_value(node), 1);
    return pieces;
}

void mp_mappings_inherit(struct mp_mappings *mappings, const GArray *pieces, uint64_t time_ns)
{
    for (guint i = 0; i < pieces->len; i++) {
        struct mp_piece piece = g_array_index(pieces, struct mp_piece, i);
        piece.account = NULL;
        if (piece.kind != MP_MAPPING_RINGS)
            map(mappings, piece, NULL, time_ns);
    }
}

void mp_mappings_set_resident(struct mp_mappings *mappings, const GArray *pieces, uint64_t time_ns)
{
    for (guint i = 0; i < pieces->len; i++) {
        const struct mp_piece *piece = &g_array_index(pieces, struct mp_piece, i);
        if (piece->account)
            piece->account->resident_bytes += piece->resident_bytes;
    }
    mp_mapping_sites_measure(mappings->sites, mappings->accounts, time_ns);
}
