#include "core/collector/scan/batch.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    MAX_UNALIGNED = MP_BATCH_BYTES / 3 + WORD_BYTES,
    MAX_TARGETS = MP_BATCH_BYTES / WORD_BYTES + MAX_UNALIGNED,
};

void mp_batch_init(struct mp_batch *batch, bool with_places)
{
    if (batch->words)
        return;
    *batch = (struct mp_batch){.words = g_malloc(MP_BATCH_BYTES + WORD_BYTES + MP_SEARCH_PADDING_BYTES),
                               .targets = g_new(uint64_t, MAX_TARGETS),
                               .places = with_places ? g_new(uint32_t, MAX_TARGETS) : NULL,
                               .target_ends = g_array_new(false, false, sizeof(uint32_t)),
                               .unaligned = g_new(uint32_t, MAX_UNALIGNED)};
}

void mp_batch_destroy(struct mp_batch *batch)
{
    g_free(batch->words);
    g_free(batch->targets);
    g_free(batch->places);
    g_clear_pointer(&batch->target_ends, g_array_unref);
    g_free(batch->unaligned);
}

/* Copies what may be pointers among those words, and returns the end of the copies. */
MP_INLINE uint64_t *sift_words(const struct mp_batch *batch, const struct mp_block_index *index, size_t first,
                               size_t count, uint64_t *copies)
{
    const uint64_t *words = batch->words + first;
    if (MP_LIKELY(!batch->places))
        return count < MP_FEW_WORDS ? mp_block_index_sift_few(index, words, count, copies)
                                    : mp_block_index_sift(index, words, count, copies);
    size_t next = (size_t)(copies - batch->targets);
    for (size_t i = 0; i < count; i++) {
        batch->targets[next] = words[i];
        batch->places[next] = (uint32_t)((first + i) * WORD_BYTES);
        next += mp_block_index_may_point(index, words[i]) & (words[i] != 0);
    }
    return batch->targets + next;
}

/* The offsets of unaligned words that have not been sifted yet. */
struct unaligned_words {
    const uint32_t *next, *end;
};

/* The same for a part of the span, with its unaligned words. Parts must come in order. */
MP_INLINE uint64_t *sift_part(const struct mp_batch *batch, const struct mp_block_index *index,
                              struct unaligned_words *unaligned, struct mp_span part, uint64_t *copies)
{
    uint64_t start = part.start - batch->span.start, end = part.end - batch->span.start;
    copies = sift_words(batch, index, start / WORD_BYTES, (end - start) / WORD_BYTES, copies);
    for (; unaligned->next != unaligned->end && *unaligned->next + WORD_BYTES <= end; unaligned->next++) {
        if (*unaligned->next < start)
            continue;
        if (batch->places)
            batch->places[copies - batch->targets] = *unaligned->next;
        *copies++ = mp_unaligned_word(batch->words, *unaligned->next);
    }
    return copies;
}

static void find_targets(struct mp_batch *batch, const struct mp_block_index *index, const uint64_t *end)
{
    batch->target_count = (uint32_t)(end - batch->targets);
    mp_block_index_find_all(index, batch->targets, batch->target_count);
    for (uint32_t i = 0; batch->places && i < batch->target_count; i++) {
        uint64_t address = mp_unaligned_word(batch->words, batch->places[i]) & index->address_mask;
        if (batch->targets[i] != MP_NO_BLOCK)
            batch->targets[i] |= (uint64_t)(address != index->blocks[batch->targets[i]].key) << 32;
    }
}

void mp_batch_read(struct mp_batch *batch, const struct mp_block_index *index)
{
    /* A copy stays in registers. */
    const struct mp_batch own = *batch;
    size_t size_bytes = own.span.end - own.span.start;
    uint8_t *bytes = (uint8_t *)own.words;
    mp_remote_read(&index->job->layout->remote, own.span.start, bytes, size_bytes);
    memset(bytes + size_bytes, 0, MP_SEARCH_PADDING_BYTES);
    struct unaligned_words unaligned = {
        own.unaligned, mp_block_index_sift_unaligned(index, bytes, size_bytes, own.unaligned)};
    uint32_t *ends = (uint32_t *)g_array_set_size(own.target_ends, own.block_count)->data;
    uint64_t *end = own.block_count ? own.targets : sift_part(&own, index, &unaligned, own.span, own.targets);
    for (uint32_t i = 0; i < own.block_count; i++) {
        end = sift_part(&own, index, &unaligned, mp_block_contents(&own.blocks[i]), end);
        ends[i] = (uint32_t)(end - own.targets);
    }
    find_targets(batch, index, end);
}

void mp_batch_take_words(struct mp_batch *batch, const struct mp_block_index *index)
{
    find_targets(batch, index, sift_words(batch, index, 0, batch->span.end / WORD_BYTES, batch->targets));
}
