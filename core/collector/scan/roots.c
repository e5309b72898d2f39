#include "core/collector/scan/roots.h"

#include <string.h>

#include "core/collector/scan/threads.h"
#include "wire/arch_threads.h"

enum { MAX_ENVIRONMENT_WORDS = 1 << 20, MAX_LIBC_DATA_BYTES = 12 << 10 };

struct mp_roots {
    const struct mp_scan_job *job;
    mp_layout *layout;
    const struct mp_exit_state *state;
    const GArray *threads;
    struct mp_graph *graph;
};

/* The file of an allocator whose globals are known to be nothing but its bookkeeping, or NULL. */
static const char *dedicated_allocator(const struct mp_roots *roots)
{
    static const char *const prefixes[] = {"libjemalloc", "libtcmalloc", "libmimalloc"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(roots->job->allocator, prefixes[i]))
            return mp_layout_path_at(roots->layout, roots->state->allocator);
    return NULL;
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
    const char *allocator = dedicated_allocator(roots);
    for (guint i = 0; i < layout->segments->len; i++) {
        const struct mp_data_segment *segment = &g_array_index(layout->segments, struct mp_data_segment, i);
        struct mp_span data = {segment->changing_start, segment->span.end};
        if (strcmp(segment->path, shim) == 0 || g_strcmp0(segment->path, allocator) == 0)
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

static void add_thread_storage(const struct mp_roots *roots, uint64_t thread_pointer)
{
    const struct mp_exit_state *state = roots->state;
    mp_graph_add_root_words(roots->graph, &thread_pointer, 1);
    mp_graph_add_root_span(roots->graph, (struct mp_span){thread_pointer - state->tls_bytes_below,
                                                          thread_pointer + state->tls_bytes_above});
}

/* A thread's storage lies at the top of its stack, but for the first thread's. */
static void add_thread(const struct mp_roots *roots, uint64_t sp, uint64_t thread_pointer)
{
    const struct mp_exit_state *state = roots->state;
    uint64_t top = thread_pointer == state->first_thread_pointer ? state->arguments : thread_pointer;
    const struct mp_mapping *stack = mp_maps_find(roots->layout->maps, top);
    mp_graph_add_root_words(roots->graph, &sp, 1);
    add_thread_storage(roots, thread_pointer);
    if (!stack || mp_block_index_find(&roots->graph->index, top) != MP_NO_BLOCK)
        return;
    /* On a fiber or a signal stack there is no telling how much of its own stack is in use. */
    bool is_on_it = sp >= stack->start && sp <= top;
    mp_graph_add_root_span(roots->graph, (struct mp_span){is_on_it ? sp : stack->start, top});
}

static void add_threads(const struct mp_roots *roots)
{
    const struct mp_exit_state *state = roots->state;
    const mp_layout *layout = roots->layout;
    mp_graph_add_root_words(roots->graph, state->caller.registers, MP_SAVED_REGISTERS);
    add_thread(roots, state->caller.sp, state->thread_pointer);
    add_thread_storage(roots, state->first_thread_pointer);
    const struct mp_mapping *first_stack = mp_maps_find(layout->maps, state->arguments);
    if (first_stack)
        mp_graph_add_root_span(roots->graph, (struct mp_span){state->arguments, first_stack->end});

    bool all_stopped = true;
    for (guint i = 0; roots->threads && i < roots->threads->len; i++) {
        const struct mp_stopped_thread *thread = &g_array_index(roots->threads, struct mp_stopped_thread, i);
        mp_graph_add_root_words(roots->graph, thread->registers, MP_THREAD_WORDS);
        if (thread->sp)
            add_thread(roots, thread->sp - MP_RED_ZONE_BYTES, thread->thread_pointer);
        all_stopped &= thread->sp != 0;
    }
    for (guint i = 0; !all_stopped && i < layout->stacks->len; i++) {
        struct mp_span stack = g_array_index(layout->stacks, struct mp_span, i);
        if (state->caller.sp < stack.start || state->caller.sp >= stack.end)
            mp_graph_add_root_span(roots->graph, stack);
    }
}

/* The loader and the allocator hold their own blocks from memory that is not searched. */
static void add_runtime_blocks(const struct mp_roots *roots)
{
    enum { UNDECIDED, PROGRAMS, RUNTIMES };
    const char *loader = mp_layout_path_at(roots->layout, roots->state->loader);
    const char *allocator = dedicated_allocator(roots);
    struct mp_graph *graph = roots->graph;
    uint8_t *owners = g_malloc0(roots->job->account_limit);
    for (uint32_t i = 0; i < graph->index.count; i++) {
        const struct mp_block *block = &graph->index.blocks[i].block;
        uint8_t *owner = &owners[block->account_id];
        if (*owner == UNDECIDED) {
            const char *caller = roots->job->allocating_module(roots->job->context, block->account_id);
            bool is_runtime = caller && (strcmp(caller, loader) == 0 || g_strcmp0(caller, allocator) == 0);
            *owner = is_runtime ? RUNTIMES : PROGRAMS;
        }
        if (*owner == RUNTIMES)
            mp_graph_add_root_words(graph, &graph->index.blocks[i].key, 1);
    }
    g_free(owners);
}

static bool may_hold_pointers(const struct mp_mapping *mapping)
{
    bool is_device = g_str_has_prefix(mapping->path, "/dev/") && strcmp(mapping->path, "/dev/zero") != 0 &&
                     !g_str_has_prefix(mapping->path, "/dev/shm/");
    return (mapping->writable || !mapping->inode) && !is_device;
}

static void add_mappings(const struct mp_roots *roots)
{
    g_autoptr(GArray) pieces = mp_mappings_copy(roots->job->mappings);
    for (guint i = 0; i < pieces->len; i++) {
        const struct mp_piece *piece = &g_array_index(pieces, struct mp_piece, i);
        const struct mp_mapping *mapping;
        for (struct mp_span rest = piece->span, part;
             (mapping = mp_layout_take_readable(roots->layout, &rest, &part));)
            if (piece->kind < MP_MAPPING_SHIM && may_hold_pointers(mapping))
                mp_graph_add_root_span(roots->graph, part);
    }
}

static void add_inherited_blocks(const struct mp_roots *roots)
{
    g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(struct mp_span));
    roots->job->list_inherited(roots->job->context, blocks);
    mp_graph_add_root_spans(roots->graph, blocks);
}

void mp_roots_follow(const struct mp_scan_job *job, struct mp_graph *graph)
{
    const struct mp_roots *roots = &(struct mp_roots){job, job->layout, job->state, job->threads, graph};
    add_runtime_blocks(roots);
    add_threads(roots);
    add_environment(roots);
    add_globals(roots);
    mp_graph_follow(roots->graph);

    /* These can be huge, and are often not needed. */
    if (roots->graph->unreached) {
        add_mappings(roots);
        mp_graph_follow(roots->graph);
    }
    if (roots->graph->unreached) {
        add_inherited_blocks(roots);
        mp_graph_follow(roots->graph);
    }
}
