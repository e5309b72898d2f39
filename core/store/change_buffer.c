#include "core/store/change_buffer.h"

#include <string.h>

#include "core/base/sparse.h"
#include "core/store/hot.h"

/* Copies a batch's contexts to another table, each when it is first needed there. */
struct context_copier {
    const struct mp_context_table *from;
    struct mp_context_table *to;
    uint32_t copies[MP_CONTEXT_ROWS]; /* 1 + the index in `to`, or 0 */
};

struct mp_change_buffer {
    struct mp_chunk_writer *writer;
    struct mp_change_batch changes;
    struct mp_context_table contexts;
    struct context_copier to_buffer, to_unwritten;
};

static void start_copying(struct context_copier *copier, const struct mp_context_table *from,
                          struct mp_context_table *to)
{
    copier->from = from;
    copier->to = to;
    memset(copier->copies, 0, from->count * sizeof *copier->copies);
}

/* False if the table is full. */
static inline bool copy_context(struct context_copier *copier, uint32_t index, uint32_t *copy)
{
    if (G_UNLIKELY(!copier->copies[index])) {
        struct mp_context_table *to = copier->to;
        const struct mp_context_row *row = &copier->from->rows[index];
        if (to->count == MP_CONTEXT_ROWS)
            return false;
        /* A free that shares its allocation's row is packed in no room and no time. */
        if (!to->count || memcmp(&to->rows[to->count - 1], row, sizeof *row) != 0)
            to->rows[to->count++] = *row;
        copier->copies[index] = to->count;
    }
    *copy = copier->copies[index] - 1;
    return true;
}

struct mp_change_buffer *mp_change_buffer_new(struct mp_chunk_writer *writer)
{
    struct mp_change_buffer *buffer = g_new(struct mp_change_buffer, 1);
    buffer->writer = writer;
    buffer->changes.count = buffer->contexts.count = 0;
    return buffer;
}

uint32_t mp_change_buffer_count(const struct mp_change_buffer *buffer)
{
    return buffer->changes.count;
}

void mp_change_buffer_write(struct mp_change_buffer *buffer)
{
    mp_write_changes(buffer->writer, &buffer->changes, &buffer->contexts);
}

void mp_change_buffer_flush(struct mp_change_buffer *buffer)
{
    mp_change_buffer_write(buffer);
    buffer->changes.count = buffer->contexts.count = 0;
}

static inline void keep(struct mp_change_buffer *buffer, const struct mp_change_row *change)
{
    struct mp_change_row *kept = &buffer->changes.rows[buffer->changes.count++];
    *kept = *change;
    uint32_t context;
    if (mp_change_has_context(change) && copy_context(&buffer->to_buffer, change->context, &context))
        kept->context = context;
    if (G_UNLIKELY(buffer->changes.count == MP_CHANGE_ROWS || buffer->contexts.count == MP_CONTEXT_ROWS)) {
        mp_change_buffer_flush(buffer);
        start_copying(&buffer->to_buffer, buffer->to_buffer.from, &buffer->contexts);
    }
}

void mp_change_buffer_add(struct mp_change_buffer *buffer, const struct mp_event_batch *batch,
                          struct mp_allocation_batch *unwritten)
{
    start_copying(&buffer->to_buffer, &batch->allocations.contexts, &buffer->contexts);
    if (unwritten)
        start_copying(&buffer->to_unwritten, &batch->allocations.contexts, &unwritten->contexts);
    uint64_t first_id = unwritten ? unwritten->first_id : 0, id_count = unwritten ? unwritten->count : 0;
    const struct mp_change_row *change = batch->changes.rows;
    for (const struct mp_change_row *end = change + batch->changes.count; change < end; change++) {
        mp_prefetch_ahead(change);
        uint64_t index = change->allocation_id - first_id;
        uint32_t context;
        if (index < id_count && change->kind == MP_CHANGE_FREE &&
            copy_context(&buffer->to_unwritten, change->context, &context))
            unwritten->frees[index] = (struct mp_free_row){change->time_ns, context, change->value};
        else
            keep(buffer, change);
    }
}

void mp_change_buffer_shrink(struct mp_change_buffer *buffer)
{
    mp_discard_pages(buffer->changes.rows, sizeof buffer->changes.rows);
    mp_discard_pages(buffer->contexts.rows, sizeof buffer->contexts.rows);
}
