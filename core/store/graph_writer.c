#include "core/store/graph_writer.h"

#include "core/store/packer.h"
#include "core/store/schema/holders.h"

struct mp_graph_writer *mp_graph_writer_new(struct mp_store *store, int64_t snapshot_id, int64_t time_ns)
{
    struct mp_graph_writer *writer = g_new0(struct mp_graph_writer, 1);
    writer->store = store;
    writer->snapshot_id = snapshot_id;
    writer->time_ns = time_ns;
    writer->packer = mp_packer_new();
    return writer;
}

void mp_graph_writer_flush(struct mp_graph_writer *writer)
{
    uint32_t count = writer->count;
    if (count == 0)
        return;
    struct mp_part_builder *part = mp_packer_begin(writer->packer, 0, &mp_graph_part_layout);
    uint64_t previous = 0;
    if (mp_graph_column_has_deltas(writer->column)) {
        for (uint32_t row = 0; row < count; row++)
            mp_put_any(part, 0, row, mp_delta(&previous, writer->values[row]));
    } else {
        for (uint32_t row = 0; row < count; row++)
            mp_put(part, 0, row, writer->values[row]);
    }
    g_autoptr(GByteArray) data = g_byte_array_new();
    mp_packer_append_part(writer->packer, part, &mp_graph_part_layout, count, data);
    uint64_t number = writer->counts[writer->column] / MP_PART_ROWS;
    uint32_t checksum = mp_graph_checksum(writer->snapshot_id, writer->column, number, data->data, data->len);
    g_byte_array_append(data, (const uint8_t *)&checksum, sizeof checksum);
    MP_STORE(writer->store, graph_chunk, .snapshot_id = writer->snapshot_id, .field = writer->column,
             .part = (int64_t)number, .count = count, .time_ns = writer->time_ns,
             .data = {data->data, data->len});
    writer->counts[writer->column] += count;
    writer->count = 0;
}

void mp_graph_writer_begin(struct mp_graph_writer *writer, enum mp_graph_column column)
{
    mp_graph_writer_flush(writer);
    writer->column = (int)column;
}

void mp_graph_writer_finish(struct mp_graph_writer *writer, const GPtrArray *names)
{
    mp_graph_writer_begin(writer, MP_GRAPH_NAMES);
    for (guint i = 0; i < names->len; i++) {
        for (const guchar *at = names->pdata[i]; *at; at++)
            mp_graph_writer_put(writer, *at);
        mp_graph_writer_put(writer, 0);
    }
    mp_graph_writer_flush(writer);
    writer->column = MP_GRAPH_LENGTHS;
    for (int column = 0; column < MP_GRAPH_COLUMNS; column++)
        mp_graph_writer_put(writer, writer->counts[column]);
    mp_graph_writer_flush(writer);
    mp_packer_free(writer->packer);
    g_free(writer);
}
