#include "core/collector/blocks.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

/* jemalloc's; a build with a sanitizer has none. */
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_bytes, void *value,
                                  size_t value_bytes);

enum { PURGE_BLOCKS = 1 << 19, SPARE_SLOTS = 1 << 20, FEW_BLOCKS = 16000, MANY_BLOCKS = 300000 };

void mp_blocks_init(struct mp_blocks *blocks)
{
    memset(blocks, 0, sizeof *blocks);
    mp_table_init(&blocks->regions);
}

static void free_region(struct mp_table *region)
{
    mp_table_destroy(region);
    g_free(region);
}

void mp_blocks_destroy(struct mp_blocks *blocks)
{
    MP_TABLE_EACH (&blocks->regions, slot)
        free_region(slot->pointer);
    mp_table_destroy(&blocks->regions);
}

void mp_blocks_before_growth(struct mp_blocks *blocks, struct mp_table *region)
{
    blocks->most = MAX(blocks->most, blocks->count);
    if (blocks->count < FEW_BLOCKS)
        region->packing = MP_PACKING_LOOSE;
    else
        region->packing = blocks->count < MANY_BLOCKS ? MP_PACKING_USUAL : MP_PACKING_TIGHT;
}

struct mp_table *mp_blocks_add_region(struct mp_blocks *blocks, uint64_t key)
{
    struct mp_table *region = g_new(struct mp_table, 1);
    mp_table_init(region);
    mp_table_fill(&blocks->regions, mp_table_probe(&blocks->regions, key),
                  (struct mp_slot){.key = key, .pointer = region});
    return region;
}

void mp_blocks_trim(struct mp_blocks *blocks)
{
    size_t slot_count = blocks->regions.capacity;
    MP_TABLE_EACH (&blocks->regions, slot)
        slot_count += ((const struct mp_table *)slot->pointer)->capacity;
    if (slot_count < SPARE_SLOTS + 2 * blocks->count)
        return;

    struct mp_table old = blocks->regions;
    mp_table_init(&blocks->regions);
    memset(blocks->recent, 0, sizeof blocks->recent);
    MP_TABLE_EACH (&old, slot) {
        struct mp_table *region = slot->pointer;
        if (region->count) {
            region->packing = MP_PACKING_TIGHT;
            mp_table_shrink(region);
            mp_table_fill(&blocks->regions, mp_table_probe(&blocks->regions, slot->key), *slot);
        } else {
            free_region(region);
        }
    }
    mp_table_destroy(&old);
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = ((const struct mp_slot *)left)->key, b = ((const struct mp_slot *)right)->key;
    return a < b ? -1 : a > b;
}

/* Gives the end. It may write one slot past that. */
static struct mp_slot *copy_entries(const struct mp_table *table, struct mp_slot *next)
{
    for (const struct mp_slot *slot = table->slots; slot != table->slots + table->capacity; slot++) {
        struct mp_slot entry = *slot;
        *next = entry;
        next += entry.key != 0;
    }
    return next;
}

struct mp_slot *mp_blocks_flatten(struct mp_blocks *blocks)
{
    struct mp_table regions = blocks->regions;
    copy_entries(&regions, regions.slots);
    qsort(regions.slots, regions.count, sizeof *regions.slots, compare_keys);

    struct mp_slot *all = g_new(struct mp_slot, blocks->count + 1), *next = all, *purged = all;
    for (uint32_t i = 0; i < regions.count; i++) {
        next = copy_entries(regions.slots[i].pointer, next);
        free_region(regions.slots[i].pointer);
        /* The tables go back to the system as the array fills, or the two would add up. 4096 is all arenas.
         */
        if (next - purged > PURGE_BLOCKS && mallctl) {
            mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
            purged = next;
        }
    }
    mp_table_destroy(&regions);

    uint32_t count = (uint32_t)blocks->count;
    mp_blocks_init(blocks);
    blocks->count = count;
    struct mp_table *only = mp_blocks_region(blocks, 0);
    mp_table_destroy(only);
    *only = (struct mp_table){.slots = all, .capacity = count, .count = count};
    return all;
}

void mp_blocks_each_large(const struct mp_blocks *blocks, void (*visit)(const struct mp_slot *, void *),
                          void *context)
{
    MP_TABLE_EACH (&blocks->regions, region) {
        /* No other block can start in the region after such a block's. */
        const struct mp_slot *next = mp_table_probe(&blocks->regions, region->key + (1 << 4));
        const struct mp_table *table = region->pointer;
        if (!table->count || (next->key && ((const struct mp_table *)next->pointer)->count))
            continue;
        MP_TABLE_EACH (table, block)
            if (mp_block_size(block) >> MP_REGION_SHIFT >= 2)
                visit(block, context);
    }
}
