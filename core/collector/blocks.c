#include "core/collector/blocks.h"

#include <glib.h>
#include <string.h>

enum { SPARE_SLOTS = 1 << 20, FEW_BLOCKS = 16000, MANY_BLOCKS = 300000 };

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

enum mp_packing mp_blocks_packing(const struct mp_blocks *blocks)
{
    if (blocks->count < FEW_BLOCKS)
        return MP_PACKING_LOOSE;
    return blocks->count < MANY_BLOCKS ? MP_PACKING_USUAL : MP_PACKING_TIGHT;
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
