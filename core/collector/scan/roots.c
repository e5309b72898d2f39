#include "core/collector/scan/roots.h"

#include <string.h>

#include "core/collector/scan/kernel_roots.h"
#include "core/collector/scan/raw_mappings.h"
#include "core/collector/scan/spans.h"

enum { MAX_ENVIRONMENT_WORDS = 1 << 20, MAX_LIBC_DATA_BYTES = 12 << 10, MANY_BLOCKS_AN_ACCOUNT = 64 };

struct mp_roots {
    const struct mp_scan_job *job;
    mp_layout *layout;
    const struct mp_exit_state *state;
    const struct mp_thread_roots *threads;
    struct mp_graph *graph;
    const char *loader;
    const char *allocator; /* its file, if its globals are known to be nothing but its bookkeeping; or NULL */
};

/*
 * glibc's main arena points at chunk headers, which lie in the last word of the block before. It has no
 * symbol, but its last bin is never used, and an empty bin is two pointers to 16 bytes before themselves.
 */
static struct mp_span find_main_arena(mp_layout *layout, struct mp_span data)
{
    enum { BIN_BYTES = 16, BYTES_BEFORE_LAST_BIN = 112 + 126 * BIN_BYTES };
    uint64_t start = data.start & -(uint64_t)8;
    size_t count = MIN(data.end - start, (uint64_t)MAX_LIBC_DATA_BYTES) / 8;
    g_autofree uint64_t *words = g_new(uint64_t, count);
    mp_remote_read(&layout->remote, start, words, count * 8);
    for (size_t i = count; i-- > 1;) {
        uint64_t bin = start + (i - 1) * 8;
        if (words[i] == bin - BIN_BYTES && words[i - 1] == words[i])
            return (struct mp_span){bin - BYTES_BEFORE_LAST_BIN, bin + BIN_BYTES};
    }
    return (struct mp_span){data.start, data.start};
}

static void add_globals(const struct mp_roots *roots)
{
    mp_layout *layout = roots->layout;
    const char *shim = mp_layout_path_at(layout, roots->state->parking_code);
    const char *libc = mp_layout_path_at(layout, roots->state->libc);
    for (guint i = 0; i < layout->segments->len; i++) {
        const struct mp_data_segment *segment = &g_array_index(layout->segments, struct mp_data_segment, i);
        struct mp_span data = {segment->changing_start, segment->span.end};
        if (strcmp(segment->path, shim) == 0 || g_strcmp0(segment->path, roots->allocator) == 0)
            continue;
        if (strcmp(segment->path, libc) == 0 && data.start < data.end) {
            struct mp_span arena = find_main_arena(layout, data);
            mp_graph_add_root_span(roots->graph, (struct mp_span){data.start, arena.start});
            data.start = arena.end;
        }
        mp_graph_add_root_span(roots->graph, data);
    }
}

/* The array may be the shim's copy, into which putenv has put the program's strings. */
static void add_environment(const struct mp_roots *roots)
{
    uint64_t words[256];
    for (size_t done = 0; roots->state->environment && done < MAX_ENVIRONMENT_WORDS;) {
        mp_remote_read(&roots->layout->remote, roots->state->environment + done * 8, words, sizeof words);
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++, done++) {
            if (!words[i])
                return;
            mp_graph_add_root_words(roots->graph, &words[i], 1);
        }
    }
}

static void add_spans(const struct mp_roots *roots, const GArray *spans)
{
    for (guint i = 0; i < spans->len; i++)
        mp_graph_add_root_span(roots->graph, mp_spans_at(spans, i));
}

static void add_words(const struct mp_roots *roots, const GArray *words)
{
    mp_graph_add_root_words(roots->graph, (const uint64_t *)words->data, words->len);
}

static bool is_runtime_account(const struct mp_roots *roots, uint32_t account_id)
{
    const char *caller = roots->job->allocating_module(roots->job->context, account_id);
    return caller && (strcmp(caller, roots->loader) == 0 || g_strcmp0(caller, roots->allocator) == 0);
}

/* Where accounts are few, a look at them mostly spares a pass over the blocks. */
static bool may_have_runtime_blocks(const struct mp_roots *roots)
{
    if (roots->job->account_limit > roots->job->block_count / MANY_BLOCKS_AN_ACCOUNT)
        return true;
    for (uint32_t id = 1; id < roots->job->account_limit; id++)
        if (is_runtime_account(roots, id))
            return true;
    return false;
}

/* The loader and the allocator hold their own blocks from memory that is not searched. */
static void add_runtime_blocks(const struct mp_roots *roots)
{
    enum { UNDECIDED, PROGRAMS, RUNTIMES };
    const struct mp_scan_job *job = roots->job;
    if (!may_have_runtime_blocks(roots))
        return;
    g_autofree uint8_t *owners = g_malloc0(job->account_limit);
    for (uint32_t i = 0; i < job->block_count; i++) {
        uint32_t account_id = job->blocks[i].block.account_id;
        if (owners[account_id] == UNDECIDED)
            owners[account_id] = is_runtime_account(roots, account_id) ? RUNTIMES : PROGRAMS;
        if (owners[account_id] == RUNTIMES)
            mp_graph_add_root_words(roots->graph, &job->blocks[i].key, 1);
    }
}

static bool may_hold_pointers(const struct mp_mapping *mapping)
{
    bool is_device = g_str_has_prefix(mapping->path, "/dev/") && strcmp(mapping->path, "/dev/zero") != 0 &&
                     !g_str_has_prefix(mapping->path, "/dev/shm/");
    return (mapping->writable || !mapping->inode) && !is_device;
}

static void add_mappings(const struct mp_roots *roots)
{
    g_autoptr(GArray) ranges = mp_mappings_copy(roots->job->mappings);
    for (guint i = 0; i < ranges->len; i++) {
        const struct mp_mapped_range *range = &g_array_index(ranges, struct mp_mapped_range, i);
        const struct mp_mapping *mapping;
        for (struct mp_span rest = range->span, part;
             (mapping = mp_layout_take_readable(roots->layout, &rest, &part));)
            if (range->kind < MP_MAPPING_SHIM && may_hold_pointers(mapping))
                mp_graph_add_root_span(roots->graph, part);
    }
}

static void add_inherited_blocks(const struct mp_roots *roots)
{
    g_autoptr(GArray) blocks = mp_spans_new();
    roots->job->list_inherited(roots->job->context, blocks);
    mp_graph_add_root_spans(roots->graph, blocks);
}

static void add_kernel_roots(const struct mp_roots *roots)
{
    g_autoptr(GArray) words = mp_kernel_roots_read(roots->layout->remote.tid);
    add_words(roots, words);
    mp_graph_add_root_words(roots->graph, roots->state->signal_values, MP_MAX_SIGNAL_VALUES);
}

static void add_raw_mappings(const struct mp_roots *roots)
{
    g_autoptr(GArray) ranges = mp_mappings_copy(roots->job->mappings);
    g_autoptr(GArray) spans = mp_raw_mappings_find(roots->graph->index, roots->threads, ranges);
    add_spans(roots, spans);
}

/* Where blocks have no headers, the pointer to an empty array is also the address of the next block. */
static void add_empty_arrays(const struct mp_roots *roots)
{
    struct mp_graph *graph = roots->graph;
    const struct mp_slot *blocks = graph->index->blocks;
    for (uint32_t i = 0; graph->index->lacks_headers && i + 1 < graph->index->count; i++)
        if (!graph->nodes[i].is_reached && graph->nodes[i + 1].is_reached &&
            mp_block_end(&blocks[i]) == blocks[i + 1].key && mp_block_index_is_empty_array(graph->index, i))
            mp_graph_add_root_words(graph, &blocks[i].key, 1);
}

void mp_roots_follow(struct mp_graph *graph, const struct mp_thread_roots *threads)
{
    const struct mp_scan_job *job = graph->job;
    const struct mp_roots *roots = &(struct mp_roots){
        job,
        job->layout,
        job->state,
        threads,
        graph,
        mp_layout_path_at(job->layout, job->state->loader),
        mp_is_dedicated_allocator(job->allocator) ? mp_layout_path_at(job->layout, job->state->allocator)
                                                  : NULL};
    add_runtime_blocks(roots);
    add_words(roots, threads->words);
    add_spans(roots, threads->storage);
    add_spans(roots, threads->stacks);
    add_environment(roots);
    add_globals(roots);
    mp_graph_follow(graph);

    /* These can take long, and matter only while some block would otherwise be lost. */
    static void (*const further[])(const struct mp_roots *) = {
        add_mappings, add_inherited_blocks, add_kernel_roots, add_raw_mappings, add_empty_arrays};
    for (size_t i = 0; i < G_N_ELEMENTS(further) && !mp_graph_is_settled(graph); i++) {
        further[i](roots);
        mp_graph_follow(graph);
    }
}
