#include "core/totals/account_index.h"

#include <stdbool.h>
#include <unistd.h>

#include "core/base/sparse.h"

enum { FIRST_CAPACITY = 1 << 16, LINGERING_IDS = 1 << 15 };

void mp_account_index_init(struct mp_account_index *index)
{
    *index = (struct mp_account_index){.retired_counts = g_array_new(false, true, sizeof(uint16_t))};
    mp_account_index_extend(index, 1);
}

void mp_account_index_destroy(struct mp_account_index *index)
{
    mp_sparse_free((void *)index->accounts, index->capacity * sizeof(void *));
    g_array_unref(index->retired_counts);
    g_queue_clear(&index->retired_pages);
}

void mp_account_index_extend(struct mp_account_index *index, uint32_t count)
{
    index->count = count;
    if (count <= index->capacity)
        return;
    size_t capacity = MAX(2 * (size_t)count, FIRST_CAPACITY);
    index->accounts = (struct mp_account **)mp_sparse_resize(
        (void *)index->accounts, index->capacity * sizeof(void *), capacity * sizeof(void *));
    index->capacity = capacity;
}

void mp_account_index_retire(struct mp_account_index *index, uint32_t id, struct mp_account *successor)
{
    size_t page_ids = getpagesize() / sizeof(void *), page = id / page_ids;
    index->accounts[id] = successor;
    if (page >= index->retired_counts->len)
        g_array_set_size(index->retired_counts, page + 1);
    if (++g_array_index(index->retired_counts, uint16_t, page) < page_ids)
        return;
    g_queue_push_tail(&index->retired_pages, GSIZE_TO_POINTER(page));
    if (index->retired_pages.length * page_ids > LINGERING_IDS) {
        size_t oldest = GPOINTER_TO_SIZE(g_queue_pop_head(&index->retired_pages));
        mp_discard_pages((void *)(index->accounts + oldest * page_ids), page_ids * sizeof(void *));
    }
}
