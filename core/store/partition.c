#include "core/store/partition.h"

#include <string.h>

#include "core/store/change_codec.h"

/* No collector writes as many to one partition, whose index counts them in 32 bits. */
enum { MAX_TRANSFERS = 1 << 30 };

static const struct {
    enum mp_change_kind kind;
    enum mp_change_field field;
} sources[MP_ALLOCATION_COLUMNS] = {
    [MP_ALLOCATION_FREE_NS] = {MP_CHANGE_FREE, MP_CHANGE_TIME_NS},
    [MP_ALLOCATION_END_NS] = {MP_CHANGE_FREE, MP_CHANGE_TIME_NS},
    [MP_ALLOCATION_FREE_THREAD_ID] = {MP_CHANGE_FREE, MP_CHANGE_VALUE},
    [MP_ALLOCATION_FREE_ZONE_ID] = {MP_CHANGE_FREE, MP_CHANGE_ZONE_ID},
    [MP_ALLOCATION_FREE_ZONE_NODE_ID] = {MP_CHANGE_FREE, MP_CHANGE_ZONE_NODE_ID},
    [MP_ALLOCATION_FREE_FRAME_PLUS_1] = {MP_CHANGE_FREE, MP_CHANGE_FRAME_PLUS_1},
    [MP_ALLOCATION_FREE_CALLERS_ID] = {MP_CHANGE_FREE, MP_CHANGE_EXTRA},
    [MP_ALLOCATION_VERDICT] = {MP_CHANGE_VERDICT, MP_CHANGE_VALUE},
    [MP_ALLOCATION_VERDICT_GROUP] = {MP_CHANGE_VERDICT, MP_CHANGE_EXTRA},
};

struct blob {
    void *copy;
    struct mp_input input; /* all zeros unless it is read */
};

static const struct mp_chunk_entry *entry_at(const struct mp_partition *partition, guint index)
{
    return &g_array_index(partition->entries, struct mp_chunk_entry, index);
}

void mp_partition_clear(struct mp_partition *partition)
{
    g_clear_pointer(&partition->entries, g_array_unref);
    g_clear_pointer(&partition->blobs, g_array_unref);
    g_clear_pointer(&partition->history, g_rc_box_release);
    for (int column = 0; column < MP_ALLOCATION_COLUMNS; column++)
        mp_unpacker_return(partition->unpacker, partition->by_slot[column]);
    *partition = (struct mp_partition){0};
}

bool mp_partition_open(struct mp_partition *partition, const struct mp_chunk_reader *reader,
                       struct mp_unpacker *unpacker, int64_t number)
{
    if (partition->entries && partition->number == number)
        return true;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct mp_chunk_entry));
    mp_chunk_read_change_entries(reader, number, entries);
    if (reader->statements->error)
        return false;
    mp_partition_clear(partition);
    *partition = (struct mp_partition){
        .reader = reader, .unpacker = unpacker, .number = number, .entries = g_steal_pointer(&entries)};
    for (guint i = 0; i < partition->entries->len; i++) {
        const struct mp_change_ranges *ranges = &entry_at(partition, i)->ranges.changes;
        /* Other kinds are left for later versions to read. */
        if (ranges->kind >= 0 && ranges->kind < MP_CHANGE_KINDS) {
            struct mp_change_summary *summary = &partition->summaries[ranges->kind];
            summary->count += CLAMP(ranges->count, 1, MP_PART_ROWS);
            summary->last_ns = MAX(summary->last_ns, ranges->last_ns);
        }
    }
    return true;
}

bool mp_partition_has_change(const struct mp_partition *partition, enum mp_change_kind kind,
                             struct mp_range time_ns)
{
    for (guint i = 0; i < partition->entries->len; i++) {
        const struct mp_change_ranges *ranges = &entry_at(partition, i)->ranges.changes;
        if (ranges->kind == kind && (uint64_t)ranges->last_ns >= time_ns.min &&
            (uint64_t)ranges->first_ns <= time_ns.max)
            return true;
    }
    return false;
}

static void clear_blob(void *blob)
{
    g_free(((struct blob *)blob)->copy);
}

static bool read_blob(const struct mp_partition *partition, guint index, struct blob *blob)
{
    return mp_chunk_read_blob(partition->reader, MP_CHANGE_CHUNKS, entry_at(partition, index), 0, &blob->copy,
                              &blob->input);
}

bool mp_partition_fetch(struct mp_partition *partition, uint32_t columns)
{
    partition->blobs = g_array_new(false, true, sizeof(struct blob));
    g_array_set_clear_func(partition->blobs, clear_blob);
    g_array_set_size(partition->blobs, partition->entries->len);
    for (guint i = 0; i < partition->entries->len; i++) {
        bool is_wanted = false;
        for (int column = 0; column < MP_ALLOCATION_COLUMNS; column++)
            is_wanted |=
                columns >> column & 1 && sources[column].kind == entry_at(partition, i)->ranges.changes.kind;
        if (is_wanted && !read_blob(partition, i, &g_array_index(partition->blobs, struct blob, i)))
            return false;
    }
    return true;
}

/* Unpacks some fields of one change chunk into the buffers in `columns`, which has NULL for the others. */
static bool unpack(struct mp_partition *partition, guint index, uint64_t *const *columns)
{
    const struct mp_chunk_entry *entry = entry_at(partition, index);
    __attribute__((cleanup(clear_blob))) struct blob blob = {0};
    if (partition->blobs)
        blob.input = g_array_index(partition->blobs, struct blob, index).input;
    struct mp_part part;
    bool valid = (blob.input.next || read_blob(partition, index, &blob)) &&
                 mp_parse_changes(&part, blob.input) && part.rows == entry->ranges.changes.count;
    for (int field = 0; valid && field < MP_CHANGE_FIELDS; field++)
        valid = !columns[field] || mp_unpack_changes(partition->unpacker, &part, field, columns[field]);
    return valid;
}

/* `wanted` has a bit for each field. */
static void borrow_columns(struct mp_partition *partition, unsigned wanted, uint64_t **columns)
{
    for (int field = 0; field < MP_CHANGE_FIELDS; field++)
        columns[field] = wanted >> field & 1 ? mp_unpacker_borrow(partition->unpacker) : NULL;
}

static void return_columns(struct mp_partition *partition, uint64_t **columns)
{
    for (int field = 0; field < MP_CHANGE_FIELDS; field++)
        mp_unpacker_return(partition->unpacker, columns[field]);
}

/* A partition's only chunk is the only one to ask, and its survivors are often few. */
static void clear_slots(struct mp_allocation_chunk *asker, bool is_only_chunk, uint64_t *by_slot)
{
    uint32_t count = asker->parts[MP_SURVIVORS].rows;
    if (!is_only_chunk || count > MP_PARTITION_IDS / 8) {
        memset(by_slot, 0, MP_PARTITION_IDS * sizeof *by_slot);
        return;
    }
    const uint64_t *ids = mp_chunk_column(&asker->chunk, MP_ALLOCATION_ID);
    for (uint32_t i = 0; i < count; i++)
        by_slot[ids[asker->positions[MP_SURVIVORS][i]] % MP_PARTITION_IDS] = 0;
}

static bool fill_slots(struct mp_partition *partition, int column, uint64_t *restrict by_slot)
{
    uint64_t *columns[MP_CHANGE_FIELDS];
    borrow_columns(partition, 1 << MP_CHANGE_SLOT | 1 << sources[column].field, columns);
    const uint64_t *slots = columns[MP_CHANGE_SLOT], *values = columns[sources[column].field];
    bool valid = true;
    for (guint i = 0; valid && i < partition->entries->len; i++) {
        const struct mp_chunk_entry *entry = entry_at(partition, i);
        if (entry->ranges.changes.kind != sources[column].kind)
            continue;
        valid = unpack(partition, i, columns);
        for (int64_t row = 0, rows = valid ? entry->ranges.changes.count : 0; row < rows; row++)
            by_slot[slots[row]] = values[row];
    }
    return_columns(partition, columns);
    return valid;
}

bool mp_partition_update_survivors(struct mp_partition *partition, struct mp_allocation_chunk *chunk,
                                   bool is_only_chunk, int column, uint64_t *values)
{
    if (partition->summaries[sources[column].kind].count == 0)
        return true;
    if (!partition->by_slot[column]) {
        uint64_t *by_slot = mp_unpacker_borrow(partition->unpacker);
        clear_slots(chunk, is_only_chunk, by_slot);
        if (!fill_slots(partition, column, by_slot)) {
            mp_unpacker_return(partition->unpacker, by_slot);
            return false;
        }
        partition->by_slot[column] = by_slot;
    }
    const uint64_t *by_slot = partition->by_slot[column];
    const uint64_t *ids = mp_chunk_column(&chunk->chunk, MP_ALLOCATION_ID);
    const uint32_t *rows = chunk->positions[MP_SURVIVORS];
    for (uint32_t i = 0, count = chunk->parts[MP_SURVIVORS].rows; i < count; i++) {
        uint64_t changed = by_slot[ids[rows[i]] % MP_PARTITION_IDS], unchanged = values[rows[i]];
        values[rows[i]] = changed ? changed : unchanged;
    }
    return true;
}

struct slotted_transfer {
    struct mp_transfer transfer;
    uint32_t slot;
};

/* Appends the moves and then the handovers, each in order of time. */
static bool read_transfers(struct mp_partition *partition, GArray *transfers)
{
    uint64_t *columns[MP_CHANGE_FIELDS];
    borrow_columns(partition,
                   1 << MP_CHANGE_SLOT | 1 << MP_CHANGE_TIME_NS | 1 << MP_CHANGE_VALUE |
                       1 << MP_CHANGE_EXTRA | 1 << MP_CHANGE_FRAME_PLUS_1 | 1 << MP_CHANGE_MOVER_THREAD_ID,
                   columns);
    bool valid = true;
    for (guint i = 0; valid && i < partition->entries->len; i++) {
        const struct mp_chunk_entry *entry = entry_at(partition, i);
        int64_t kind = entry->ranges.changes.kind;
        if (kind != MP_CHANGE_MOVE && kind != MP_CHANGE_HANDOVER)
            continue;
        valid = transfers->len < MAX_TRANSFERS && unpack(partition, i, columns);
        guint first = transfers->len, rows = valid ? entry->ranges.changes.count : 0;
        g_array_set_size(transfers, first + rows);
        for (guint row = 0; row < rows; row++)
            g_array_index(transfers, struct slotted_transfer, first + row) = (struct slotted_transfer){
                .transfer = {.time_ns = columns[MP_CHANGE_TIME_NS][row],
                             .frame = MAX(columns[MP_CHANGE_FRAME_PLUS_1][row], 1) - 1,
                             .thread_id = columns[MP_CHANGE_MOVER_THREAD_ID][row],
                             .to_id = columns[MP_CHANGE_VALUE][row],
                             .is_handover = kind == MP_CHANGE_HANDOVER,
                             .is_prompt = columns[MP_CHANGE_EXTRA][row]},
                .slot = columns[MP_CHANGE_SLOT][row],
            };
    }
    return_columns(partition, columns);
    return valid;
}

static int compare_times(const void *a, const void *b)
{
    const struct slotted_transfer *left = a, *right = b;
    return (left->transfer.time_ns > right->transfer.time_ns) -
           (left->transfer.time_ns < right->transfer.time_ns);
}

/* A counting sort, which keeps each block's transfers in order. */
static struct mp_history *sort_by_slot(const struct slotted_transfer *transfers, guint count)
{
    struct mp_history *history = g_rc_box_alloc(sizeof *history + count * sizeof *history->transfers);
    memset(history->starts, 0, sizeof history->starts);
    for (guint i = 0; i < count; i++)
        history->starts[transfers[i].slot]++;
    for (int slot = 1; slot <= MP_PARTITION_IDS; slot++)
        history->starts[slot] += history->starts[slot - 1];
    for (guint i = count; i-- > 0;)
        history->transfers[--history->starts[transfers[i].slot]] = transfers[i].transfer;
    return history;
}

bool mp_partition_read_history(struct mp_partition *partition)
{
    bool has_moves = partition->summaries[MP_CHANGE_MOVE].count > 0;
    bool has_handovers = partition->summaries[MP_CHANGE_HANDOVER].count > 0;
    if (partition->history || (!has_moves && !has_handovers))
        return true;
    g_autoptr(GArray) transfers = g_array_new(false, false, sizeof(struct slotted_transfer));
    if (!read_transfers(partition, transfers))
        return false;
    if (has_moves && has_handovers)
        g_array_sort(transfers, compare_times); /* stable */
    partition->history = sort_by_slot((const void *)transfers->data, transfers->len);
    return true;
}
