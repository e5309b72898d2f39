#include "core/store/chunk.h"

#include <stdlib.h>
#include <string.h>

/* A join searches one chunk again and again. Sorting a column costs about as much as this many passes. */
enum { SEARCHES_BEFORE_SORTING = 32 };

const uint64_t *mp_chunk_column(struct mp_chunk *chunk, int column)
{
    chunk->asked_columns |= 1U << column;
    if (!chunk->columns[column].values) {
        uint64_t *values = mp_unpacker_borrow(chunk->unpacker);
        if (!chunk->decode(chunk, column, values)) {
            memset(values, 0, chunk->rows * sizeof *values);
            chunk->damaged = true;
        }
        chunk->columns[column].values = values;
    }
    return chunk->columns[column].values;
}

void mp_chunk_clear(struct mp_chunk *chunk)
{
    for (int i = 0; i < MP_CHUNK_COLUMNS; i++) {
        mp_unpacker_return(chunk->unpacker, chunk->columns[i].values);
        g_free(chunk->columns[i].order);
    }
    memset(chunk->columns, 0, sizeof chunk->columns);
    chunk->damaged = false;
}

static bool can_exclude_rows(const struct mp_chunk *chunk, int column, struct mp_range range)
{
    struct mp_range known = chunk->columns[column].known;
    return range.min > known.min || range.max < (known.max ? known.max : UINT64_MAX);
}

static int compare_values(const void *a, const void *b, void *column)
{
    const uint64_t *values = column;
    uint64_t left = values[*(const uint32_t *)a], right = values[*(const uint32_t *)b];
    return (left > right) - (left < right);
}

static int compare_rows(const void *a, const void *b)
{
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

static void number_rows(uint32_t *rows, uint32_t count)
{
    for (uint32_t row = 0; row < count; row++)
        rows[row] = row;
}

/* How many rows have a value below `limit`, or also equal to it. */
static uint32_t count_below(const struct mp_chunk *chunk, int column, uint64_t limit, bool or_equal)
{
    uint32_t low = 0, high = chunk->rows;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        uint64_t value = chunk->columns[column].values[chunk->columns[column].order[middle]];
        if (value < limit || (or_equal && value == limit))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The rows whose value is in range, in order of value; or all rows while sorting has not paid. */
static struct mp_selection search(struct mp_chunk *chunk, int column, struct mp_range range)
{
    if (!chunk->columns[column].order) {
        if (++chunk->columns[column].searches < SEARCHES_BEFORE_SORTING)
            return (struct mp_selection){.count = chunk->rows};
        uint32_t *order = g_new(uint32_t, chunk->rows);
        number_rows(order, chunk->rows);
        qsort_r(order, chunk->rows, sizeof *order, compare_values, (void *)mp_chunk_column(chunk, column));
        chunk->columns[column].order = order;
    }
    uint32_t first = count_below(chunk, column, range.min, false);
    uint32_t end = count_below(chunk, column, range.max, true);
    return (struct mp_selection){.count = end - first, .rows = chunk->columns[column].order + first};
}

/* The rows worth testing: those of the most selective sorted column, if they are few. */
static uint32_t find_candidates(struct mp_chunk *chunk, const struct mp_filter *filter, uint32_t *rows)
{
    struct mp_selection fewest = {.count = chunk->rows};
    for (int column = 0; column < MP_MAX_COLUMNS; column++) {
        if (!can_exclude_rows(chunk, column, filter->ranges[column]))
            continue;
        struct mp_selection found = search(chunk, column, filter->ranges[column]);
        if (found.count < fewest.count)
            fewest = found;
    }
    if (!fewest.rows || fewest.count > chunk->rows / SEARCHES_BEFORE_SORTING) {
        number_rows(rows, chunk->rows);
        return chunk->rows;
    }
    memcpy(rows, fewest.rows, fewest.count * sizeof *rows);
    qsort(rows, fewest.count, sizeof *rows, compare_rows);
    return fewest.count;
}

uint32_t mp_chunk_select(struct mp_chunk *chunk, const struct mp_filter *filter, uint32_t *rows)
{
    uint32_t count = chunk->rows ? find_candidates(chunk, filter, rows) : 0;
    for (int column = 0; column < MP_MAX_COLUMNS && count > 0; column++) {
        struct mp_range range = filter->ranges[column];
        if (!can_exclude_rows(chunk, column, range))
            continue;
        const uint64_t *values = mp_chunk_column(chunk, column);
        uint32_t kept = 0;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t row = rows[i];
            rows[kept] = row;
            kept += values[row] - range.min <= range.max - range.min;
        }
        count = kept;
    }
    return count;
}
