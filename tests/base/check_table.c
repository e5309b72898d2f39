/*
 * usage: check_table SEED KEYS. Fills, removes and filters at random, and compares the table with an
 * array. Prints the most entries that it had, and how many differences it found.
 */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/table.h"

enum { ROUNDS = 40, KEY_STEP = 16 };

static bool is_no_multiple(struct mp_slot *slot, void *divisor)
{
    return slot->number % *(uint64_t *)divisor != 0;
}

/* `numbers` has 0 for a key that is absent. */
static long count_differences(const struct mp_table *table, const uint64_t *numbers, int key_count)
{
    long differences = 0;
    uint32_t present = 0;
    for (int i = 0; i < key_count; i++) {
        const struct mp_slot *slot = mp_table_probe(table, (uint64_t)(i + 1) * KEY_STEP);
        differences += (slot->key ? slot->number : 0) != numbers[i];
        present += numbers[i] != 0;
    }
    return differences + (present != table->count);
}

static void toggle(struct mp_table *table, uint64_t *numbers, int index, uint64_t number)
{
    uint64_t key = (uint64_t)(index + 1) * KEY_STEP;
    struct mp_slot *slot = mp_table_probe(table, key);
    numbers[index] = numbers[index] ? 0 : number;
    if (slot->key)
        mp_table_remove(table, slot);
    else
        mp_table_fill(table, slot, (struct mp_slot){.key = key, .number = number});
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)strtoul(argv[1], NULL, 10));
    int key_count = (int)strtol(argv[2], NULL, 10);
    g_autofree uint64_t *numbers = g_new0(uint64_t, key_count);
    struct mp_table table;
    mp_table_init(&table);
    long differences = 0;
    uint32_t most = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int left = g_rand_int_range(random, 0, 2 * key_count); left > 0; left--)
            toggle(&table, numbers, g_rand_int_range(random, 0, key_count),
                   g_rand_int_range(random, 1, 1000));
        most = MAX(most, table.count);
        differences += count_differences(&table, numbers, key_count);

        uint64_t divisor = (uint64_t)g_rand_int_range(random, 1, 5);
        for (int i = 0; i < key_count; i++)
            numbers[i] = numbers[i] % divisor ? numbers[i] : 0;
        mp_table_filter(&table, is_no_multiple, &divisor);
        differences += count_differences(&table, numbers, key_count);
    }
    mp_table_destroy(&table);
    printf("%u %ld\n", most, differences);
    return 0;
}
