#include "core/store/stored_graph.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

#include "core/store/graph_layout.h"
#include "core/store/leak_kind.h"
#include "core/store/statements.h"

struct graph_reader {
    struct mp_statements statements;
    int64_t snapshot_id;
    struct mp_unpacker *unpacker;
    uint64_t *values; /* of one part */
    uint64_t lengths[MP_GRAPH_COLUMNS + 1];
};

static void fail(struct graph_reader *reader)
{
    mp_statements_fail(&reader->statements, SQLITE_CORRUPT,
                       "the capture is damaged: a snapshot's graph is malformed");
}

uint32_t mp_graph_checksum(int64_t snapshot_id, int column, uint64_t part, const void *bytes,
                           size_t size_bytes)
{
    uint64_t key[] = {htole64(snapshot_id), htole64(column), htole64(part)};
    return htole32(libdeflate_crc32(libdeflate_crc32(0, key, sizeof key), bytes, size_bytes));
}

/* `done` values of the column come before the row's. Returns how many it has, or 0. */
static uint32_t unpack(struct graph_reader *reader, sqlite3_stmt *row, int column, uint64_t done)
{
    const uint8_t *bytes = sqlite3_column_blob(row, 0);
    size_t size_bytes = (size_t)sqlite3_column_bytes(row, 0);
    if (size_bytes < sizeof(uint32_t))
        return 0;
    size_bytes -= sizeof(uint32_t);
    uint32_t checksum =
        mp_graph_checksum(reader->snapshot_id, column, done / MP_PART_ROWS, bytes, size_bytes);
    if (memcmp(bytes + size_bytes, &checksum, sizeof checksum) != 0)
        return 0;
    struct mp_input input = {.next = bytes, .end = bytes + size_bytes};
    struct mp_part part;
    if (!mp_part_parse(&part, &mp_graph_part_layout, &input) || part.rows > reader->lengths[column] - done ||
        !mp_unpack_column(reader->unpacker, &part, 0, reader->values))
        return 0;
    uint64_t previous = 0;
    for (uint32_t i = 0; mp_graph_column_has_deltas(column) && i < part.rows; i++)
        reader->values[i] = mp_undelta(&previous, reader->values[i]);
    return part.rows;
}

/* False if a value is above `most`. */
static bool narrow(const uint64_t *values, uint32_t count, uint64_t most, uint32_t *narrowed)
{
    bool is_above = false;
    for (uint32_t i = 0; i < count; i++) {
        is_above |= values[i] > most;
        narrowed[i] = (uint32_t)values[i];
    }
    return !is_above;
}

/* Values have 64 bits if `most` needs them, and else 32. There is room for one more. */
static void *read_column(struct graph_reader *reader, int column, uint64_t most)
{
    bool is_wide = most > UINT32_MAX;
    uint64_t length = reader->lengths[column], done = 0;
    void *values = g_try_malloc0_n(length + 1, is_wide ? sizeof(uint64_t) : sizeof(uint32_t));
    if (!values)
        mp_statements_fail(&reader->statements, SQLITE_NOMEM,
                           "there is not enough memory for the snapshot's graph");
    sqlite3_stmt *row =
        MP_BIND(&reader->statements,
                "SELECT data FROM graph_chunks WHERE snapshot_id = ? AND field = ? ORDER BY part",
                reader->snapshot_id, column);
    while (values && mp_statements_step(&reader->statements, row)) {
        uint32_t count = unpack(reader, row, column, done);
        if (is_wide)
            memcpy((uint64_t *)values + done, reader->values, count * sizeof(uint64_t));
        if (!count || (!is_wide && !narrow(reader->values, count, most, (uint32_t *)values + done)))
            fail(reader);
        done += count;
    }
    if (done != length)
        fail(reader);
    return values;
}

/* False if some of it is missing: the cap can drop the first rows before the last ones are written. */
static bool find_lengths(struct graph_reader *reader)
{
    sqlite3_stmt *row = MP_BIND(&reader->statements,
                                "SELECT field, sum(count) FROM graph_chunks WHERE snapshot_id = ?"
                                " AND field BETWEEN 0 AND ? AND count BETWEEN 1 AND ? GROUP BY field",
                                reader->snapshot_id, MP_GRAPH_LENGTHS, MP_PART_ROWS);
    while (mp_statements_step(&reader->statements, row))
        reader->lengths[sqlite3_column_int(row, 0)] = (uint64_t)sqlite3_column_int64(row, 1);
    if (reader->lengths[MP_GRAPH_LENGTHS] != MP_GRAPH_COLUMNS)
        return false;
    g_autofree uint32_t *written = read_column(reader, MP_GRAPH_LENGTHS, UINT32_MAX);
    for (int column = 0; column < MP_GRAPH_COLUMNS; column++)
        if (reader->statements.error || written[column] != reader->lengths[column])
            return false;
    return true;
}

static bool lengths_agree(const uint64_t *lengths)
{
    for (int column = 0; column <= MP_GRAPH_HOLDER; column++) {
        bool is_of_edges = column >= MP_GRAPH_TARGET && column <= MP_GRAPH_LABEL;
        if (lengths[column] != lengths[is_of_edges ? MP_GRAPH_TARGET : MP_GRAPH_ID])
            return false;
    }
    return lengths[MP_GRAPH_ROOT_LABEL] == lengths[MP_GRAPH_ROOT_TARGET] && lengths[MP_GRAPH_NAMES] &&
           (lengths[MP_GRAPH_ID] || (!lengths[MP_GRAPH_TARGET] && !lengths[MP_GRAPH_ROOT_TARGET]));
}

/* The texts lie behind the pointers to them. */
static void read_names(struct graph_reader *reader, mp_stored_graph *graph)
{
    uint64_t length = reader->lengths[MP_GRAPH_NAMES];
    g_autofree uint32_t *bytes = read_column(reader, MP_GRAPH_NAMES, UINT8_MAX);
    if (reader->statements.error || bytes[length - 1]) {
        fail(reader);
        return;
    }
    for (uint64_t i = 0; i < length; i++)
        graph->name_count += !bytes[i];
    const char **name = graph->names = g_malloc(graph->name_count * sizeof *name + length);
    char *text = (char *)(name + graph->name_count);
    for (uint64_t i = 0; i < length; i++) {
        if (i == 0 || !bytes[i - 1])
            *name++ = text + i;
        text[i] = (char)bytes[i];
    }
}

static void sum_edge_counts(struct graph_reader *reader, mp_stored_graph *graph)
{
    uint64_t sum = 0;
    for (uint64_t block = 0; block <= graph->block_count; block++) {
        uint32_t count = graph->edge_starts[block];
        graph->edge_starts[block] = (uint32_t)sum;
        sum += count;
    }
    if (sum != graph->edge_count)
        fail(reader);
}

static void read_roots(struct graph_reader *reader, mp_stored_graph *graph)
{
    graph->block_count = (uint32_t)reader->lengths[MP_GRAPH_ID];
    graph->edge_count = (uint32_t)reader->lengths[MP_GRAPH_TARGET];
    graph->root_count = (uint32_t)reader->lengths[MP_GRAPH_ROOT_TARGET];
    read_names(reader, graph);
    graph->root_labels = read_column(reader, MP_GRAPH_ROOT_LABEL, 2 * graph->name_count - 1);
    graph->root_targets = read_column(reader, MP_GRAPH_ROOT_TARGET, graph->block_count - 1);
}

static void read_columns(struct graph_reader *reader, mp_stored_graph *graph, unsigned columns)
{
    uint32_t last_block = graph->block_count - 1, last_label = 2 * graph->name_count - 1;
#define READ_IF_WANTED(array, column, most) \
    (columns & 1U << (column) && !graph->array && (graph->array = read_column(reader, column, most)))
    (void)READ_IF_WANTED(ids, MP_GRAPH_ID, UINT64_MAX);
    (void)READ_IF_WANTED(addresses, MP_GRAPH_ADDRESS, UINT64_MAX);
    (void)READ_IF_WANTED(sizes, MP_GRAPH_SIZE, UINT64_MAX);
    (void)READ_IF_WANTED(account_ids, MP_GRAPH_ACCOUNT_ID, UINT32_MAX);
    (void)READ_IF_WANTED(type_ids, MP_GRAPH_TYPE_ID, UINT32_MAX);
    (void)READ_IF_WANTED(targets, MP_GRAPH_TARGET, last_block);
    (void)READ_IF_WANTED(offsets, MP_GRAPH_OFFSET, UINT64_MAX);
    (void)READ_IF_WANTED(labels, MP_GRAPH_LABEL, last_label);
    (void)READ_IF_WANTED(holders, MP_GRAPH_HOLDER, MP_MAX_HOLDERS - 1);
    if (READ_IF_WANTED(edge_starts, MP_GRAPH_EDGE_COUNT, UINT32_MAX))
        sum_edge_counts(reader, graph);
    if (READ_IF_WANTED(verdicts, MP_GRAPH_VERDICT, UINT32_MAX))
        for (uint32_t block = 0; block < graph->block_count; block++)
            if (graph->verdicts[block] % (1 << MP_GRAPH_KIND_BITS) >= MP_LEAK_KINDS)
                fail(reader);
#undef READ_IF_WANTED
}

bool mp_stored_graph_add(mp_stored_graph *graph, sqlite3 *db, int64_t snapshot_id, unsigned columns,
                         GError **error)
{
    struct graph_reader reader = {.snapshot_id = snapshot_id, .unpacker = mp_unpacker_new()};
    mp_statements_init(&reader.statements, db);
    reader.values = mp_unpacker_borrow(reader.unpacker);
    /* While this statement has a row, all the others see one state of a running capture. */
    mp_statements_step(
        &reader.statements,
        MP_BIND(&reader.statements, "SELECT 1 FROM graph_chunks WHERE snapshot_id = ?", snapshot_id));
    bool is_there = find_lengths(&reader);
    if (is_there && !graph->names && lengths_agree(reader.lengths))
        read_roots(&reader, graph);
    if (is_there && graph->names && lengths_agree(reader.lengths) &&
        graph->block_count == reader.lengths[MP_GRAPH_ID] &&
        graph->edge_count == reader.lengths[MP_GRAPH_TARGET])
        read_columns(&reader, graph, columns);
    else if (is_there)
        fail(&reader);
    mp_unpacker_return(reader.unpacker, reader.values);
    mp_unpacker_free(reader.unpacker);
    return mp_statements_end(&reader.statements, error) && is_there;
}

struct mp_stored_graph *mp_stored_graph_read(sqlite3 *db, int64_t snapshot_id, unsigned columns,
                                             GError **error)
{
    g_autoptr(mp_stored_graph) graph = g_new0(mp_stored_graph, 1);
    return mp_stored_graph_add(graph, db, snapshot_id, columns, error) ? g_steal_pointer(&graph) : NULL;
}

void mp_stored_graph_free(struct mp_stored_graph *graph)
{
    void *arrays[] = {graph->ids,         graph->addresses,    graph->sizes,   graph->account_ids,
                      graph->verdicts,    graph->type_ids,     graph->holders, graph->edge_starts,
                      graph->targets,     graph->labels,       graph->offsets, graph->names,
                      graph->root_labels, graph->root_targets, graph};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_free(arrays[i]);
}
