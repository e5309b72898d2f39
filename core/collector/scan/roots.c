#include "core/collector/scan/roots.h"

#include <string.h>

#include "core/collector/heap/blocks.h"
#include "core/collector/scan/kernel_roots.h"
#include "core/collector/scan/raw_mappings.h"
#include "core/collector/scan/spans.h"
#include "core/collector/scan/threads.h"

enum { MAX_ENVIRONMENT_WORDS = 1 << 20, MAX_LIBC_DATA_BYTES = 12 << 10, REALLOC_STACK_WORDS = 2048 };

struct mp_roots {
    const struct mp_scan_job *job;
    mp_layout *layout;
    const struct mp_exit_state *state;
    const struct mp_thread_roots *threads;
    struct mp_graph *graph;
    const char *loader;
    const char *allocator; /* its file, if its globals are known to be nothing but its bookkeeping; or NULL */
};

/* Says what the next roots are. */
static void begin_roots(struct mp_graph *graph, enum mp_root_kind kind, uint32_t thread)
{
    graph->root = (struct mp_root_edge){.kind = kind, .thread = thread};
}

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
    begin_roots(roots->graph, MP_ROOT_GLOBAL, 0);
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
    begin_roots(roots->graph, MP_ROOT_ENVIRONMENT, 0);
    for (size_t done = 0; roots->state->environment && done < MAX_ENVIRONMENT_WORDS;) {
        mp_remote_read(&roots->layout->remote, roots->state->environment + done * 8, words, sizeof words);
        for (size_t i = 0; i < G_N_ELEMENTS(words); i++, done++) {
            if (!words[i])
                return;
            mp_graph_add_root_words(roots->graph, &words[i], 1);
        }
    }
}

static void add_spans(struct mp_graph *graph, const GArray *spans)
{
    for (guint i = 0; i < spans->len; i++)
        mp_graph_add_root_span(graph, mp_spans_at(spans, i));
}

static void add_words(const struct mp_roots *roots, const GArray *words)
{
    if (words)
        mp_graph_add_root_words(roots->graph, (const uint64_t *)words->data, words->len);
}

static void add_threads(const struct mp_roots *roots)
{
    const struct mp_thread_roots *threads = roots->threads;
    for (guint i = 0, first = 0; i < threads->threads->len; i++) {
        guint end = g_array_index(threads->threads, struct mp_scanned_thread, i).words_end;
        begin_roots(roots->graph, MP_ROOT_REGISTER, i + 1);
        if (end > first)
            mp_graph_add_root_words(roots->graph, &g_array_index(threads->words, uint64_t, first),
                                    end - first);
        first = end;
    }
    for (guint i = 0; i < threads->memory->len; i++) {
        const struct mp_thread_memory *memory = &g_array_index(threads->memory, struct mp_thread_memory, i);
        begin_roots(roots->graph, memory->kind, memory->thread);
        mp_graph_add_root_span(roots->graph, memory->span);
    }
}

/* The loader and the allocator hold their own blocks from memory that is not searched. */
static void add_runtime_blocks(const struct mp_roots *roots)
{
    const struct mp_scan_job *job = roots->job;
    const struct mp_scan_accounts *accounts = &job->accounts;
    g_autofree bool *is_runtimes = g_new(bool, accounts->count);
    bool has_some = false;
    for (uint32_t i = 0; i < accounts->count; i++) {
        const char *caller = mp_scan_account_module(&accounts->list[i]);
        is_runtimes[i] =
            caller && (strcmp(caller, roots->loader) == 0 || g_strcmp0(caller, roots->allocator) == 0);
        has_some |= is_runtimes[i];
    }
    begin_roots(roots->graph, MP_ROOT_RUNTIME, 0);
    for (uint32_t i = 0; has_some && i < job->block_count; i++)
        if (is_runtimes[accounts->numbers[job->blocks[i].block.account_id]])
            mp_graph_add_root_words(roots->graph, &job->blocks[i].key, 1);
}

static void add_mappings(const struct mp_roots *roots)
{
    const GArray *ranges = roots->job->ranges;
    begin_roots(roots->graph, MP_ROOT_MAPPING, 0);
    for (guint i = 0; i < ranges->len; i++) {
        const struct mp_mapped_range *range = &g_array_index(ranges, struct mp_mapped_range, i);
        const struct mp_mapping *mapping;
        for (struct mp_span rest = range->span, part;
             (mapping = mp_layout_take_readable(roots->layout, &rest, &part));)
            if (range->kind < MP_MAPPING_SHIM && mp_mapping_may_hold_pointers(mapping))
                mp_graph_add_root_span(roots->graph, part);
    }
    add_words(roots, roots->job->frozen->uncopied_words);
}

static GArray *find_unshared_pages(const struct mp_roots *roots)
{
    g_autoptr(GArray) heaps = mp_raw_mappings_and_heaps(roots->job, roots->threads, false);
    GArray *pages = mp_spans_new();
    for (guint i = 0; i < heaps->len; i++)
        mp_remote_find_pages(&roots->layout->remote, mp_spans_at(heaps, i), MP_PAGES_UNSHARED, pages);
    return pages;
}

/* A short-lived child has written few pages, however large its parent is. */
static void add_inherited_blocks(const struct mp_roots *roots)
{
    const GPtrArray *tables = roots->job->inherited;
    g_autoptr(GArray) pages =
        tables->len && roots->job->pages == MP_PAGES_UNSHARED ? find_unshared_pages(roots) : NULL;
    begin_roots(roots->graph, MP_ROOT_INHERITED, 0);
    for (guint i = 0; i < tables->len; i++) {
        struct mp_blocks *table = tables->pdata[i];
        if (pages && !table->sorted)
            mp_blocks_keep_within(table, pages);
        if (!table->sorted)
            mp_blocks_sort(table);
        mp_graph_add_root_blocks(roots->graph, table->sorted, table->count, pages);
    }
}

static void add_kernel_roots(const struct mp_roots *roots)
{
    const struct mp_frozen_process *frozen = roots->job->frozen;
    g_autoptr(GArray) words =
        frozen->kernel_words
            ? g_array_ref(frozen->kernel_words)
            : mp_kernel_roots_read(frozen->copy_pid ? frozen->pid : roots->layout->remote.tid);
    begin_roots(roots->graph, MP_ROOT_KERNEL, 0);
    add_words(roots, words);
    mp_graph_add_root_words(roots->graph, roots->state->signal_values, MP_MAX_SIGNAL_VALUES);
}

static void add_raw_mappings(const struct mp_roots *roots)
{
    g_autoptr(GArray) spans = mp_raw_mappings_find(roots->graph->index, roots->threads);
    begin_roots(roots->graph, MP_ROOT_MAPPING, 0);
    add_spans(roots->graph, spans);
}

/* Where blocks have no headers, the pointer to an empty array is also the address of the next block. */
static void add_empty_arrays(const struct mp_roots *roots)
{
    struct mp_graph *graph = roots->graph;
    const struct mp_slot *blocks = graph->index->blocks;
    begin_roots(graph, MP_ROOT_RUNTIME, 0);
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
    add_threads(roots);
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

/* The new block is no larger than what was copied to it, for all that matters, and overlaps no other. */
static void add_new_block(struct mp_graph *graph, const GArray *heaps,
                          const struct mp_resizing_thread *resizing, const uint64_t *words, size_t count)
{
    const struct mp_block_index *index = graph->index;
    uint64_t size_bytes = resizing->old.end - resizing->old.start,
             margin = graph->job->layout->remote.page_bytes;
    for (size_t i = 0; i < count; i++) {
        if (!mp_spans_have(heaps, words[i]))
            continue;
        /* A pointer to glibc's header lies in the last word of the block before. */
        uint64_t start = words[i] + 2 * sizeof *words,
                 end = mp_spans_at(heaps, mp_spans_search(heaps, words[i])).end;
        uint32_t next = mp_block_index_after(index, 0, index->count, start);
        if (next < index->count)
            end = MIN(end, index->blocks[next].key);
        if (mp_block_index_find(index, words[i]) == MP_NO_BLOCK ||
            mp_block_index_find(index, start) == MP_NO_BLOCK)
            mp_graph_add_root_span(
                graph, (struct mp_span){words[i], words[i] + MIN(end - words[i], size_bytes + margin)});
    }
}

/* It may be free already, and part of another block, whose pointers it then takes for its own. */
static void add_old_block(struct mp_graph *graph, uint64_t address)
{
    const struct mp_block_index *index = graph->index;
    uint32_t after = mp_block_index_after(index, 0, index->count, address - 1);
    mp_graph_add_root_words(graph, &address, 1);
    if (after && mp_block_end(&index->blocks[after - 1]) > address)
        mp_graph_add_root_words(graph, &index->blocks[after - 1].key, 1);
}

static const struct mp_stopped_thread *find_stopped(const struct mp_scan_job *job, pid_t tid)
{
    for (guint i = 0; job->threads && i < job->threads->len; i++)
        if (g_array_index(job->threads, struct mp_stopped_thread, i).tid == tid)
            return &g_array_index(job->threads, struct mp_stopped_thread, i);
    return NULL;
}

/* The thread is about to return the new block's address, so that is in a register or on its stack. */
static bool add_resizing(struct mp_graph *graph, const struct mp_thread_roots *threads, const GArray *heaps,
                         const struct mp_resizing_thread *resizing)
{
    const struct mp_scan_job *job = graph->job;
    const struct mp_stopped_thread *stopped = find_stopped(job, resizing->tid);
    if (resizing->tid != job->state->tid && (!stopped || !stopped->is_stopped))
        return false;
    for (guint i = 0; i < threads->threads->len; i++) {
        const struct mp_scanned_thread *thread =
            &g_array_index(threads->threads, struct mp_scanned_thread, i);
        if (thread->tid != resizing->tid)
            continue;
        begin_roots(graph, MP_ROOT_REGISTER, i + 1);
        add_old_block(graph, resizing->old.start);
        guint first = i ? thread[-1].words_end : 0;
        add_new_block(graph, heaps, resizing, &g_array_index(threads->words, uint64_t, first),
                      thread->words_end - first);
        if (stopped)
            add_new_block(graph, heaps, resizing, (const uint64_t *)&stopped->registers,
                          sizeof stopped->registers / sizeof(uint64_t));

        uint64_t words[REALLOC_STACK_WORDS];
        uint64_t sp = stopped ? mp_traced_sp(&stopped->registers) - MP_RED_ZONE_BYTES : job->state->caller.sp;
        mp_remote_read(&job->layout->remote, sp & -sizeof *words, words, sizeof words);
        add_new_block(graph, heaps, resizing, words, G_N_ELEMENTS(words));
        /* From the unwinder's stack or a signal stack, nothing says where on its own stack it was. */
        if (!mp_span_has(thread->stack, sp) && !job->state->fiber_return)
            return false;
    }
    return true;
}

bool mp_roots_follow_resizing(struct mp_graph *graph, const struct mp_thread_roots *threads)
{
    const GArray *resizing = graph->job->resizing;
    g_autoptr(GArray) heaps = resizing->len ? mp_raw_mappings_and_heaps(graph->job, threads, true) : NULL;
    bool are_known = true;
    graph->is_last_resort = true;
    for (guint i = 0; i < resizing->len; i++)
        are_known &=
            add_resizing(graph, threads, heaps, &g_array_index(resizing, struct mp_resizing_thread, i));
    mp_graph_follow(graph);
    return are_known;
}

void mp_roots_follow_unrecorded(struct mp_graph *graph, const struct mp_thread_roots *threads)
{
    graph->has_doubtful = true;
    for (uint32_t i = 0; i < graph->index->count; i++)
        graph->nodes[i].is_doubtful = !graph->nodes[i].is_reached;
    g_autoptr(GArray) heaps = mp_raw_mappings_and_heaps(graph->job, threads, true);
    graph->is_last_resort = true;
    begin_roots(graph, MP_ROOT_UNRECORDED, 0);
    add_spans(graph, heaps);
    mp_graph_follow(graph);
}
