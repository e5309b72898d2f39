#include "core/collector/heap/address_index.h"

#include <glib.h>

#include "core/base/table.h"

/* A small block is a bit in its page, and reaches no further than the next. A large one is in a tree. */
enum { PAGE_BYTES = 4096, WORD_BITS = 64 };

struct page {
    uint64_t used_words; /* a bit for each word that is not 0 */
    uint64_t words[PAGE_BYTES / WORD_BITS];
    uint16_t reaches[PAGE_BYTES / WORD_BITS]; /* no block of that word ends beyond this offset */
};

struct mp_address_index {
    struct mp_table pages;
    GTree *large;
};

static int compare(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

struct mp_address_index *mp_address_index_new(void)
{
    struct mp_address_index *index = g_new0(struct mp_address_index, 1);
    mp_table_init(&index->pages);
    index->large = g_tree_new(compare);
    return index;
}

void mp_address_index_free(struct mp_address_index *index)
{
    MP_TABLE_EACH (&index->pages, slot)
        g_free(slot->pointer);
    mp_table_destroy(&index->pages);
    g_tree_unref(index->large);
    g_free(index);
}

static uint64_t key_of(uint64_t page_number)
{
    return (page_number + 1) << 4;
}

MP_INLINE struct mp_slot *probe(const struct mp_address_index *index, uint64_t page_number)
{
    return mp_table_probe(&index->pages, key_of(page_number));
}

void mp_address_index_add(struct mp_address_index *index, uint64_t address, uint64_t size_bytes)
{
    if (size_bytes > PAGE_BYTES) {
        g_tree_insert(index->large, (void *)address, NULL);
        return;
    }
    struct mp_slot *slot = probe(index, address / PAGE_BYTES);
    struct page *page = slot->key ? slot->pointer : g_new0(struct page, 1);
    if (!slot->key)
        mp_table_fill(&index->pages, slot, (struct mp_slot){key_of(address / PAGE_BYTES), .pointer = page});
    unsigned word = address % PAGE_BYTES / WORD_BITS;
    page->words[word] |= UINT64_C(1) << address % WORD_BITS;
    page->used_words |= UINT64_C(1) << word;
    page->reaches[word] = MAX(page->reaches[word], address % PAGE_BYTES + size_bytes);
}

static void remove_small(struct mp_address_index *index, uint64_t address)
{
    struct mp_slot *slot = probe(index, address / PAGE_BYTES);
    if (!slot->key)
        return;
    struct page *page = slot->pointer;
    unsigned word = address % PAGE_BYTES / WORD_BITS;
    page->words[word] &= ~(UINT64_C(1) << address % WORD_BITS);
    if (!(page->words[word] >> address % WORD_BITS))
        page->reaches[word] = address % PAGE_BYTES;
    if (!page->words[word])
        page->used_words &= ~(UINT64_C(1) << word);
    if (!page->used_words) {
        g_free(page);
        mp_table_remove(&index->pages, slot);
    }
}

void mp_address_index_remove(struct mp_address_index *index, uint64_t address, uint64_t size_bytes)
{
    if (size_bytes > PAGE_BYTES)
        g_tree_remove(index->large, (void *)address);
    else
        remove_small(index, address);
}

static unsigned highest_bit(uint64_t bits)
{
    return WORD_BITS - 1 - (unsigned)__builtin_clzll(bits);
}

/* The last small block that begins at `address` or before it in its page, or 0. */
MP_INLINE uint64_t last_in_page(const struct mp_address_index *index, uint64_t address)
{
    const struct mp_slot *slot = probe(index, address / PAGE_BYTES);
    if (!slot->key)
        return 0;
    const struct page *page = slot->pointer;
    unsigned word = address % PAGE_BYTES / WORD_BITS;
    uint64_t bits = page->words[word] & UINT64_MAX >> (WORD_BITS - 1 - address % WORD_BITS);
    uint64_t earlier_words = page->used_words & ((UINT64_C(1) << word) - 1);
    if (!bits && !earlier_words)
        return 0;
    if (!bits)
        bits = page->words[word = highest_bit(earlier_words)];
    return address - address % PAGE_BYTES + (uint64_t)word * WORD_BITS + highest_bit(bits);
}

MP_INLINE bool may_reach_beyond(const struct mp_address_index *index, uint64_t block, uint64_t address)
{
    const struct page *page = probe(index, block / PAGE_BYTES)->pointer;
    return block - block % PAGE_BYTES + page->reaches[block % PAGE_BYTES / WORD_BITS] > address;
}

struct taking {
    uint64_t start, end;
    mp_address_taker *take;
    void *data;
};

/* Goes downwards. Returns the block that comes next there, before the range, or 0. */
MP_INLINE uint64_t take_from_page(struct mp_address_index *index, uint64_t page_number,
                                  const struct taking *taking)
{
    uint64_t address = MIN(taking->end - 1, page_number * PAGE_BYTES + (PAGE_BYTES - 1));
    while ((address = last_in_page(index, address)) && address >= taking->start) {
        if (taking->take(taking->data, address))
            remove_small(index, address);
        if (address-- % PAGE_BYTES == 0)
            return 0;
    }
    return address;
}

/* For those after the range's first page. */
static void take_from_later_pages(struct mp_address_index *index, const struct taking *taking)
{
    uint64_t first = taking->start / PAGE_BYTES + 1, last = (taking->end - 1) / PAGE_BYTES;
    if (last - first < index->pages.capacity) {
        for (uint64_t number = first; number <= last; number++)
            take_from_page(index, number, taking);
        return;
    }
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint64_t));
    MP_TABLE_EACH (&index->pages, slot)
        if (slot->key >= key_of(first) && slot->key <= key_of(last))
            g_array_append_vals(numbers, &(uint64_t){(slot->key >> 4) - 1}, 1);
    for (guint i = 0; i < numbers->len; i++)
        take_from_page(index, g_array_index(numbers, uint64_t, i), taking);
}

static void take_large(struct mp_address_index *index, const struct taking *taking, bool with_earlier)
{
    for (uint64_t end = taking->end; end > taking->start || with_earlier;) {
        GTreeNode *after = g_tree_lower_bound(index->large, (void *)end);
        GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(index->large);
        if (!node)
            return;
        end = (uintptr_t)g_tree_node_key(node);
        if ((end >= taking->start || with_earlier) && taking->take(taking->data, end))
            g_tree_remove(index->large, (void *)end);
        if (end < taking->start)
            return;
    }
}

void mp_address_index_take(struct mp_address_index *index, uint64_t start, uint64_t end, bool with_earlier,
                           mp_address_taker *take, void *data)
{
    if (end <= start)
        return;
    const struct taking taking = {start, end, take, data};
    uint64_t earlier = take_from_page(index, start / PAGE_BYTES, &taking);
    if ((end - 1) / PAGE_BYTES != start / PAGE_BYTES)
        take_from_later_pages(index, &taking);
    if (g_tree_nnodes(index->large))
        take_large(index, &taking, with_earlier);
    if (with_earlier && !earlier && start >= PAGE_BYTES)
        earlier = last_in_page(index, start - start % PAGE_BYTES - 1);
    if (with_earlier && earlier && may_reach_beyond(index, earlier, start) && take(data, earlier))
        remove_small(index, earlier);
}
