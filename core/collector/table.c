#include "core/collector/table.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY = 512,
    SPARSE_CAPACITY = 1 << 19, /* up to here, room is cheaper than probing */
    RELEASE_SLOTS = 1 << 18,   /* a whole number of huge pages */
};

static void allocate(struct mp_table *table, size_t capacity)
{
    size_t size_bytes = capacity * sizeof *table->slots;
    table->slots = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table->slots == MAP_FAILED)
        g_error("out of memory for %zu live blocks", table->count);
    madvise(table->slots, size_bytes, MADV_HUGEPAGE);
    table->capacity = capacity;
    table->max_count = capacity < SPARSE_CAPACITY ? capacity / 5 * 2 : capacity / 4 * 3;
}

void mp_table_init(struct mp_table *table)
{
    table->count = 0;
    allocate(table, FIRST_CAPACITY);
}

void mp_table_destroy(struct mp_table *table)
{
    munmap(table->slots, table->capacity * sizeof *table->slots);
    *table = (struct mp_table){0};
}

void mp_table_grow(struct mp_table *table)
{
    struct mp_table old = *table;
    allocate(table, old.capacity < SPARSE_CAPACITY ? old.capacity * 2 : old.capacity / 2 * 3);
    /* Entries keep their order, so the new table fills as fast as the old one is given back. */
    for (size_t first = 0; first < old.capacity; first += RELEASE_SLOTS) {
        size_t count = MIN(old.capacity - first, (size_t)RELEASE_SLOTS);
        for (const struct mp_slot *slot = old.slots + first; slot != old.slots + first + count; slot++)
            if (slot->key)
                *mp_table_probe(table, slot->key) = *slot;
        munmap(old.slots + first, count * sizeof *old.slots);
    }
}

void mp_table_truncate(struct mp_table *table)
{
    size_t page_bytes = (size_t)getpagesize(), size_bytes = table->capacity * sizeof *table->slots;
    size_t kept_bytes = (table->count * sizeof *table->slots + page_bytes - 1) & -page_bytes;
    if (kept_bytes < size_bytes)
        munmap((char *)table->slots + kept_bytes, size_bytes - kept_bytes);
    table->capacity = table->count;
}
