/* Each four bytes of the input insert or remove a run of blocks, in a table or its copy. A GHashTable must
 * agree. */
#include "core/collector/heap/blocks.h"

#include <glib.h>

/* On both sides of each limit. */
static struct mp_block block_with(uint64_t id)
{
    static const uint64_t sizes[] = {0,
                                     1,
                                     MP_SIZE_APART - 1,
                                     MP_SIZE_APART,
                                     MP_SIZE_APART + 1,
                                     MP_LARGE_BLOCK_BYTES,
                                     (UINT64_C(1) << 48) - 1};
    return mp_block(id, sizes[id % G_N_ELEMENTS(sizes)], (uint32_t)id);
}

static void check_block(struct mp_block block, uint64_t id)
{
    struct mp_block expected = block_with(id);
    g_assert_cmpmem(&block, sizeof block, &expected, sizeof expected);
}

static void toggle(struct mp_blocks *blocks, GHashTable *model, uint64_t address, uint32_t id)
{
    struct mp_home home = mp_blocks_home(blocks, address);
    struct mp_spot spot = mp_blocks_locate(home, address);
    uint64_t expected = GPOINTER_TO_SIZE(g_hash_table_lookup(model, (void *)address));
    check_block(mp_blocks_find(blocks, address), expected);
    struct mp_bucket_entry *room = mp_blocks_insert_at_home(blocks, home, address);
    if (!room && !expected)
        room = mp_blocks_insert(blocks, address);
    g_assert(!room == !!expected);
    if (room) {
        mp_blocks_fill(blocks, address, room, block_with(id));
        g_hash_table_insert(model, (void *)address, GSIZE_TO_POINTER(id));
    } else if (spot.entry) {
        check_block(mp_blocks_remove(blocks, address, spot), expected);
        g_hash_table_remove(model, (void *)address);
    }
}

static void check_walk(const struct mp_blocks *blocks, GHashTable *model)
{
    size_t count = 0;
    uint64_t previous = 0;
    MP_BLOCKS_EACH (blocks, walk) {
        check_block(walk.block, GPOINTER_TO_SIZE(g_hash_table_lookup(model, (void *)walk.address)));
        g_assert(!blocks->sorted || walk.address > previous);
        previous = walk.address;
        count++;
    }
    g_assert(count == blocks->count && count == g_hash_table_size(model));
}

static void add_entry(void *key, void *value, void *table)
{
    g_hash_table_insert(table, key, value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GHashTable) model = g_hash_table_new(NULL, NULL), copied_model = g_hash_table_new(NULL, NULL);
    struct mp_blocks blocks;
    mp_blocks_init(&blocks);
    uint32_t id = 0;
    struct mp_blocks *copy = mp_blocks_copy(&blocks);
    for (const uint8_t *run = data; run + 4 <= data + MIN(size, 256); run += 4) {
        if (run[1] % 8 == 0) {
            check_walk(copy, copied_model);
            mp_blocks_free(copy);
            copy = mp_blocks_copy(&blocks);
            g_hash_table_remove_all(copied_model);
            g_hash_table_foreach(model, add_entry, copied_model);
        }
        bool is_for_copy = run[2] % 4 == 0;
        for (uint64_t i = 1; i <= run[3]; i++)
            toggle(is_for_copy ? copy : &blocks, is_for_copy ? copied_model : model,
                   ((uint64_t)run[0] << run[1] % 56) + i * (1 + run[2] / 4), ++id);
    }
    mp_blocks_sort(copy);
    check_walk(copy, copied_model);
    mp_blocks_free(copy);
    check_walk(&blocks, model);
    mp_blocks_sort(&blocks);
    check_walk(&blocks, model);
    mp_blocks_destroy(&blocks);
    return 0;
}
