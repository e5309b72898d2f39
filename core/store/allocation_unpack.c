#include <string.h>

#include "core/store/allocation_layout.h"
#include "core/store/hot.h"

_Static_assert((int)MP_ALLOCATION_DECODED_COLUMNS <= MP_CHUNK_COLUMNS, "a chunk holds them all");

/* One column of one part, on its way into the chunk. */
struct source {
    uint32_t count;
    const uint64_t *codes;
    const uint32_t *positions;
};

typedef void restore_function(struct mp_chunk *chunk, struct source source, uint64_t *restrict values);

static void restore_as_packed(struct mp_chunk *chunk G_GNUC_UNUSED, struct source source,
                              uint64_t *restrict values)
{
    for (uint32_t i = 0; i < source.count; i++)
        values[source.positions[i]] = source.codes[i];
}

static void restore_sizes(struct mp_chunk *chunk, struct source source, uint64_t *restrict values)
{
    const uint64_t *accounts = mp_chunk_column(chunk, MP_ALLOCATION_PACKED_ACCOUNT_ID);
    uint64_t last[MP_ACCOUNT_SLOTS] = {0};
    for (uint32_t i = 0; i < source.count; i++) {
        uint32_t row = source.positions[i];
        uint64_t *size = &last[accounts[row] % MP_ACCOUNT_SLOTS];
        /* As mp_swap_with_zero, with the rare case in a branch, since each row waits for the one before. */
        uint64_t code = source.codes[i], value = code | (*size & -(uint64_t)(code == 0));
        if (G_UNLIKELY(code == *size))
            __asm__ volatile("" : "=r"(value) : "0"((uint64_t)0));
        values[row] = *size = value;
    }
}

static void restore_addresses(struct mp_chunk *chunk, struct source source, uint64_t *restrict values)
{
    const uint64_t *sizes = mp_chunk_column(chunk, MP_ALLOCATION_SIZE);
    struct mp_address_memory memory = {0};
    for (uint32_t i = 0; i < source.count; i++) {
        uint32_t row = source.positions[i];
        values[row] = mp_address_of_code(&memory, sizes[row], source.codes[i]) * MP_ADDRESS_GRID_BYTES;
    }
}

/* A code is a short step from the last address of its size, or a recent address by its hash, or a long step.
 */
static void restore_format_2_addresses(struct mp_chunk *chunk, struct source source,
                                       uint64_t *restrict values)
{
    enum { WORD_BYTES = 8, SIZES = 1024, RECENT = 64 };
    const uint64_t *sizes = mp_chunk_column(chunk, MP_ALLOCATION_SIZE);
    uint64_t last_by_size[SIZES] = {0}, recent[RECENT] = {0};
    for (uint32_t i = 0; i < source.count; i++) {
        uint32_t row = source.positions[i];
        uint64_t *last = &last_by_size[MIN((sizes[row] + WORD_BYTES - 1) / WORD_BYTES, SIZES - 1)];
        uint64_t code = source.codes[i], rest = code - RECENT;
        *last = mp_choose(rest < RECENT, recent[rest % RECENT], *last + mp_unzigzag(MIN(code, rest)));
        recent[(uint32_t)*last * 0x9e3779b1U / (UINT32_MAX / RECENT + 1)] = *last;
        values[row] = *last * WORD_BYTES;
    }
}

static void restore_alloc_times(struct mp_chunk *chunk G_GNUC_UNUSED, struct source source,
                                uint64_t *restrict values)
{
    uint64_t ticks = 0;
    for (uint32_t i = 0; i < source.count; i++) {
        ticks += source.codes[i];
        values[source.positions[i]] = ticks * MP_TIME_GRID_NS;
    }
}

static void restore_steps(struct mp_chunk *chunk G_GNUC_UNUSED, struct source source,
                          uint64_t *restrict values)
{
    uint64_t previous = 0;
    for (uint32_t i = 0; i < source.count; i++)
        values[source.positions[i]] = mp_undelta(&previous, source.codes[i]);
}

static void restore_free_times(struct mp_chunk *chunk, struct source source, uint64_t *restrict values)
{
    const uint64_t *alloc_ns = mp_chunk_column(chunk, MP_ALLOCATION_ALLOC_NS);
    uint64_t neighbour = 0;
    for (uint32_t i = 0; i < source.count; i++) {
        uint32_t row = source.positions[i];
        uint64_t code = source.codes[i], alloc_ticks = alloc_ns[row] / MP_TIME_GRID_NS;
        uint64_t ticks = mp_choose(code % 2, neighbour + mp_unzigzag(code / 2), alloc_ticks + code / 2);
        neighbour = ticks - alloc_ticks < MP_BRIEF_LIFETIME_TICKS ? neighbour : ticks;
        values[row] = ticks * MP_TIME_GRID_NS;
    }
}

static void restore_free_contexts(struct mp_chunk *chunk, struct source source, uint64_t *restrict values)
{
    const uint64_t *contexts = mp_chunk_column(chunk, MP_ALLOCATION_CONTEXT);
    uint64_t last = 0;
    for (uint32_t i = 0; i < source.count; i++) {
        uint32_t row = source.positions[i];
        uint64_t code = source.codes[i];
        values[row] = (code % 2 ? last : contexts[row]) + mp_unzigzag(code / 2);
        last = code ? values[row] : last;
    }
}

static void restore_format_2_free_threads(struct mp_chunk *chunk, struct source source,
                                          uint64_t *restrict values)
{
    const uint64_t *threads = mp_chunk_column(chunk, MP_ALLOCATION_THREAD_ID);
    for (uint32_t i = 0; i < source.count; i++)
        values[source.positions[i]] = source.codes[i] ^ threads[source.positions[i]];
}

static bool restore_part(struct mp_allocation_chunk *chunk, int part, int packed_column,
                         restore_function *restore, uint64_t *values)
{
    if (chunk->parts[part].rows == 0)
        return true;
    uint64_t *codes = mp_unpacker_borrow(chunk->chunk.unpacker);
    bool valid = mp_unpack_column(chunk->chunk.unpacker, &chunk->parts[part], packed_column, codes);
    if (valid)
        restore(&chunk->chunk, (struct source){chunk->parts[part].rows, codes, chunk->positions[part]},
                values);
    mp_unpacker_return(chunk->chunk.unpacker, codes);
    return valid;
}

static bool restore_both(struct mp_allocation_chunk *chunk, int packed_column, restore_function *restore,
                         uint64_t *values)
{
    return restore_part(chunk, MP_SURVIVORS, packed_column, restore, values) &&
           restore_part(chunk, MP_FREED, packed_column, restore, values);
}

static bool restore_freed(struct mp_allocation_chunk *chunk, int packed_column, restore_function *restore,
                          uint64_t for_survivors, uint64_t *values)
{
    for (uint32_t i = 0; i < chunk->parts[MP_SURVIVORS].rows; i++)
        values[chunk->positions[MP_SURVIVORS][i]] = for_survivors;
    return restore_part(chunk, MP_FREED, packed_column, restore, values);
}

/* For the parts from `first_part` on. */
static bool add_rests(struct mp_allocation_chunk *chunk, int first_part, int packed_column, uint64_t *values)
{
    for (int part = first_part; part < MP_ALLOCATION_PARTS; part++)
        if (!mp_unpack_rests(chunk->chunk.unpacker, &chunk->parts[part], packed_column,
                             chunk->positions[part], values))
            return false;
    return true;
}

/* Fills `fields` with one column of the contexts. */
static bool unpack_contexts(struct mp_allocation_chunk *chunk, int packed_column, uint64_t *fields)
{
    if (!mp_unpack_column(chunk->chunk.unpacker, &chunk->contexts, packed_column, fields))
        return false;
    uint64_t previous = 0;
    for (uint32_t i = 0; packed_column != MP_PACKED_ZONE_NODE && i < chunk->contexts.rows; i++) {
        if (packed_column != MP_PACKED_ZONE)
            fields[i] = mp_undelta(&previous, fields[i]);
        else if (fields[i])
            fields[i] = mp_undelta(&previous, fields[i] - 1);
    }
    return true;
}

/* False if an index is not below `count`. */
MP_HOT static bool gather(const uint64_t *fields, uint64_t count, const uint64_t *indexes, size_t rows,
                          uint64_t *restrict values)
{
    uint64_t strays = 0;
    for (size_t row = 0; row < rows; row++)
        strays |= indexes[row] >= count;
    for (size_t row = 0; !strays && row < rows; row++)
        values[row] = fields[indexes[row]];
    return !strays;
}

/* `index_column` says which context each row has. */
static bool restore_from_contexts(struct mp_allocation_chunk *chunk, int index_column, int packed_column,
                                  uint64_t *restrict values)
{
    uint64_t *fields = mp_unpacker_borrow(chunk->chunk.unpacker);
    bool valid = unpack_contexts(chunk, packed_column, fields);
    uint32_t count = chunk->contexts.rows, rows = chunk->chunk.rows;
    if (valid && count > 0 && memcmp(fields, fields + 1, (count - 1) * sizeof *fields) == 0) {
        for (uint32_t row = 0; row < rows; row++)
            values[row] = fields[0];
    } else {
        valid = valid && gather(fields, count, mp_chunk_column(&chunk->chunk, index_column), rows, values);
    }
    mp_unpacker_return(chunk->chunk.unpacker, fields);
    return valid;
}

/* Survivors get 0, and so does every row in format 2, which has only the thread of a free. */
static bool restore_from_free_contexts(struct mp_allocation_chunk *chunk, int packed_column, uint64_t *values)
{
    if (chunk->is_format_2 && packed_column == MP_PACKED_THREAD)
        return restore_freed(chunk, MP_PACKED_FREE_CONTEXT, restore_format_2_free_threads, 0, values);
    if (chunk->is_format_2 || !chunk->has_freed) {
        memset(values, 0, chunk->chunk.rows * sizeof *values);
        return true;
    }
    if (!restore_from_contexts(chunk, MP_ALLOCATION_FREE_CONTEXT, packed_column, values))
        return false;
    for (uint32_t row = 0, rows = packed_column == MP_PACKED_FRAME ? chunk->chunk.rows : 0; row < rows; row++)
        values[row]++;
    for (uint32_t i = 0; i < chunk->parts[MP_SURVIVORS].rows; i++)
        values[chunk->positions[MP_SURVIVORS][i]] = 0;
    return true;
}

/* The survivors' distances from first_id, which rise and stay below `limit`. */
static bool restore_id_offsets(struct mp_allocation_chunk *chunk, uint64_t limit, uint64_t *offsets)
{
    if (!mp_unpack_column(chunk->chunk.unpacker, &chunk->parts[MP_SURVIVORS], MP_PACKED_ID_GAP, offsets))
        return false;
    uint64_t next = 0;
    for (uint32_t i = 0; i < chunk->parts[MP_SURVIVORS].rows; i++) {
        if (offsets[i] >= limit - next)
            return false;
        offsets[i] += next;
        next = offsets[i] + 1;
    }
    return true;
}

static bool restore_ids(struct mp_allocation_chunk *chunk, uint64_t *ids)
{
    if (!chunk->has_freed && !restore_id_offsets(chunk, MP_PARTITION_IDS, ids))
        return false;
    for (uint32_t row = 0; row < chunk->chunk.rows; row++)
        ids[row] = chunk->first_id + (chunk->has_freed ? row : ids[row]);
    return true;
}

/* The freed rows take the places that the survivors leave. */
static void place_freed(const uint32_t *survivors, uint32_t survivor_count, uint32_t rows,
                        bool *restrict is_freed, uint32_t *restrict freed)
{
    memset(is_freed, true, rows);
    for (uint32_t i = 0; i < survivor_count; i++)
        is_freed[survivors[i]] = false;
    for (uint32_t row = 0; row < rows; row++) {
        *freed = row;
        freed += is_freed[row];
    }
}

/* Interleaves the two parts by id. */
static bool interleave_rows(struct mp_allocation_chunk *chunk)
{
    struct mp_unpacker *unpacker = chunk->chunk.unpacker;
    uint32_t survivor_count = chunk->parts[MP_SURVIVORS].rows;
    uint64_t *offsets = mp_unpacker_borrow(unpacker);
    bool valid = !chunk->has_freed || restore_id_offsets(chunk, chunk->chunk.rows, offsets);
    if (valid) {
        uint32_t *survivors = chunk->positions[MP_SURVIVORS] = mp_unpacker_borrow(unpacker);
        chunk->positions[MP_FREED] = survivors + survivor_count;
        for (uint32_t i = 0; i < survivor_count; i++)
            survivors[i] = chunk->has_freed ? offsets[i] : i;
        if (chunk->has_freed)
            place_freed(survivors, survivor_count, chunk->chunk.rows, (bool *)offsets,
                        chunk->positions[MP_FREED]);
    }
    mp_unpacker_return(unpacker, offsets);
    return valid;
}

bool mp_allocation_chunk_decode(struct mp_chunk *base, int column, uint64_t *values)
{
    struct mp_allocation_chunk *chunk = (struct mp_allocation_chunk *)base;
    if (!chunk->positions[MP_SURVIVORS] && !interleave_rows(chunk))
        return false;
    switch (column) {
    case MP_ALLOCATION_ID:
        return restore_ids(chunk, values);
    case MP_ALLOCATION_ADDRESS:
        return restore_both(chunk, MP_PACKED_ADDRESS,
                            chunk->is_format_2 ? restore_format_2_addresses : restore_addresses, values) &&
               add_rests(chunk, MP_SURVIVORS, MP_PACKED_ADDRESS_REST, values);
    case MP_ALLOCATION_SIZE:
        return restore_both(chunk, MP_PACKED_SIZE, restore_sizes, values);
    case MP_ALLOCATION_ALLOC_NS:
        return restore_both(chunk, MP_PACKED_ALLOC, restore_alloc_times, values) &&
               add_rests(chunk, MP_SURVIVORS, MP_PACKED_ALLOC_REST, values);
    case MP_ALLOCATION_PACKED_ACCOUNT_ID:
        return restore_both(chunk, MP_PACKED_ACCOUNT, chunk->is_format_2 ? restore_as_packed : restore_steps,
                            values);
    case MP_ALLOCATION_CONTEXT:
        return restore_both(chunk, MP_PACKED_CONTEXT, restore_steps, values);
    case MP_ALLOCATION_FREE_NS:
        return restore_freed(chunk, MP_PACKED_FREE, restore_free_times, MP_NEVER_NS, values) &&
               add_rests(chunk, MP_FREED, MP_PACKED_FREE_REST, values);
    case MP_ALLOCATION_FREE_CONTEXT:
        return restore_freed(chunk, MP_PACKED_FREE_CONTEXT, restore_free_contexts, 0, values);
    case MP_ALLOCATION_FREE_CALLERS_ID:
        return restore_freed(chunk, MP_PACKED_FREE_CALLERS, restore_as_packed, 0, values);
    case MP_ALLOCATION_FREE_THREAD_ID:
        return restore_from_free_contexts(chunk, MP_PACKED_THREAD, values);
    case MP_ALLOCATION_FREE_ZONE_ID:
        return restore_from_free_contexts(chunk, MP_PACKED_ZONE, values);
    case MP_ALLOCATION_FREE_ZONE_NODE_ID:
        return restore_from_free_contexts(chunk, MP_PACKED_ZONE_NODE, values);
    case MP_ALLOCATION_FREE_FRAME_PLUS_1:
        return restore_from_free_contexts(chunk, MP_PACKED_FRAME, values);
    case MP_ALLOCATION_THREAD_ID:
        return restore_from_contexts(chunk, MP_ALLOCATION_CONTEXT, MP_PACKED_THREAD, values);
    case MP_ALLOCATION_ZONE_ID:
        return restore_from_contexts(chunk, MP_ALLOCATION_CONTEXT, MP_PACKED_ZONE, values);
    case MP_ALLOCATION_FRAME:
        return restore_from_contexts(chunk, MP_ALLOCATION_CONTEXT, MP_PACKED_FRAME, values);
    case MP_ALLOCATION_ACCOUNT_ID:
    case MP_ALLOCATION_FIRST_ACCOUNT_ID:
        memcpy(values, mp_chunk_column(base, MP_ALLOCATION_PACKED_ACCOUNT_ID), base->rows * sizeof *values);
        return true;
    case MP_ALLOCATION_END_NS:
        memcpy(values, mp_chunk_column(base, MP_ALLOCATION_FREE_NS), base->rows * sizeof *values);
        return true;
    default:
        memset(values, 0, base->rows * sizeof *values);
        return true;
    }
}

bool mp_allocation_chunk_open(struct mp_allocation_chunk *chunk, struct mp_unpacker *unpacker,
                              uint64_t first_id, struct mp_input survivors, struct mp_input freed)
{
    *chunk = (struct mp_allocation_chunk){
        .chunk = {.unpacker = unpacker, .decode = mp_allocation_chunk_decode},
        .first_id = first_id,
        .is_format_2 = survivors.is_format_2,
    };
    if (!mp_part_parse(&chunk->parts[MP_SURVIVORS], &mp_allocation_layouts[MP_SURVIVORS], &survivors) ||
        !mp_part_parse(&chunk->contexts, &mp_context_layout, &survivors))
        return false;
    if (freed.next != freed.end &&
        !mp_part_parse(&chunk->parts[MP_FREED], &mp_allocation_layouts[MP_FREED], &freed))
        return false;
    uint32_t rows = chunk->parts[MP_SURVIVORS].rows + chunk->parts[MP_FREED].rows;
    if (rows > MP_PART_ROWS)
        return false;
    chunk->chunk.rows = rows;
    chunk->has_freed = chunk->parts[MP_FREED].rows > 0;
    return true;
}

void mp_allocation_chunk_close(struct mp_allocation_chunk *chunk)
{
    mp_chunk_clear(&chunk->chunk);
    mp_unpacker_return(chunk->chunk.unpacker, chunk->positions[MP_SURVIVORS]);
}
