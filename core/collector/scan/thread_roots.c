#include "core/collector/scan/thread_roots.h"

#include <signal.h>

#include "core/collector/scan/live_frames.h"
#include "core/collector/scan/spans.h"
#include "core/collector/scan/thread_list.h"
#include "wire/arch_threads.h"

enum { MAX_TLS_VECTOR_BYTES = 1 << 20, MAX_SHIM_STACK_BYTES = 128 << 10, MAX_FRAMES = 256 };
enum { MAX_SIGNAL_FRAME_BYTES = 16 << 10 };

struct thread_search {
    struct mp_thread_roots *roots;
    const struct mp_scan_job *job;
    const struct mp_block_index *index;
    struct mp_frame_reader *frames;
    GHashTable *by_pointer,
        *by_tid; /* the descriptors of running threads; the first loses those that are done */
};

static void add_word(const struct thread_search *search, uint64_t word)
{
    g_array_append_val(search->roots->words, word);
}

/* The one that is being added. */
static struct mp_scanned_thread *latest(const struct thread_search *search)
{
    const GArray *threads = search->roots->threads;
    return &g_array_index(threads, struct mp_scanned_thread, threads->len - 1);
}

/* What is added from now on is that thread's. */
static void begin_thread(const struct thread_search *search, pid_t tid)
{
    struct mp_thread_roots *roots = search->roots;
    if (roots->threads->len)
        latest(search)->words_end = roots->words->len;
    g_array_append_val(roots->threads, ((struct mp_scanned_thread){.tid = tid}));
}

static void add_memory(const struct thread_search *search, enum mp_root_kind kind, uint64_t start,
                       uint64_t end)
{
    struct mp_thread_memory memory = {
        {start, end}, kind, kind == MP_ROOT_ENVIRONMENT ? 0 : search->roots->threads->len};
    g_array_append_val(search->roots->memory, memory);
}

static void add_storage(const struct thread_search *search, uint64_t thread_pointer)
{
    const struct mp_exit_state *state = search->job->state;
    add_word(search, thread_pointer);
    latest(search)->thread_pointer = thread_pointer;
    add_memory(search, MP_ROOT_THREAD_LOCAL, thread_pointer - state->tls_bytes_below,
               thread_pointer + state->tls_bytes_above);
    if (state->allocator_tls_bytes) {
        uint64_t start = thread_pointer + (uint64_t)state->allocator_tls_offset;
        mp_spans_add(search->roots->dead, start, start + state->allocator_tls_bytes);
    }
}

/* A thread's storage lies at the top of its stack, but for the first thread's. */
static struct mp_span own_stack(const struct thread_search *search, const struct mp_thread_descriptor *thread)
{
    const struct mp_exit_state *state = search->job->state;
    bool is_first = thread->thread_pointer == state->first_thread_pointer;
    uint64_t top = is_first ? state->arguments : thread->thread_pointer - state->tls_bytes_below;
    if (!is_first && thread->stack.start)
        return (struct mp_span){thread->stack.start, top};
    const struct mp_mapping *mapping = mp_maps_find(search->job->layout->maps, top);
    return (struct mp_span){mapping ? mapping->start : top, top};
}

/* The kernel's frame, at the top, names the stack. Without one, no handler has left anything there. */
static bool has_signal_frame(const struct thread_search *search, struct mp_span span)
{
    uint64_t words[MAX_SIGNAL_FRAME_BYTES / 8], size_bytes = span.end - span.start;
    size_t count = MIN(size_bytes / 8, G_N_ELEMENTS(words));
    mp_remote_read(&search->job->layout->remote, (span.end & -(uint64_t)8) - count * 8, words, count * 8);
    for (size_t i = 1; i + 2 < count; i++)
        if (!words[i - 1] && words[i] == span.start && words[i + 2] == size_bytes)
            return true;
    return false;
}

/* A program may leave a signal stack installed after it has found another use for the memory. */
static bool is_only_signal_stack(const struct thread_search *search, struct mp_span span, struct mp_span own)
{
    return !mp_span_has(own, span.start) && mp_block_index_is_undivided(search->index, span) &&
           has_signal_frame(search, span);
}

/* Returns it. `sp` is where the thread runs, or 0 if that is not known. */
static struct mp_span add_signal_stack(const struct thread_search *search, uint64_t thread_pointer,
                                       struct mp_span own, uint64_t sp)
{
    stack_t installed;
    mp_remote_read(&search->job->layout->remote,
                   thread_pointer + (uint64_t)search->job->state->signal_stack_offset, &installed,
                   sizeof installed);
    struct mp_span span = {(uintptr_t)installed.ss_sp, (uintptr_t)installed.ss_sp + installed.ss_size};
    add_word(search, span.start);
    if (mp_span_has(span, sp)) {
        if (mp_block_index_is_undivided(search->index, span))
            mp_spans_add(search->roots->dead, span.start, sp);
        add_memory(search, MP_ROOT_STACK, sp, span.end);
    } else if (sp && !installed.ss_flags && is_only_signal_stack(search, span, own)) {
        mp_spans_add(search->roots->dead, span.start, span.end);
    }
    return span;
}

/* The unwinder has a stack of its own, on which it saves the program's registers. */
static void add_shim_stack(const struct thread_search *search, uint64_t sp)
{
    const GArray *ranges = search->job->ranges;
    for (guint i = 0; i < ranges->len; i++) {
        const struct mp_mapped_range *range = &g_array_index(ranges, struct mp_mapped_range, i);
        if (range->kind >= MP_MAPPING_SHIM && mp_span_has(range->span, sp))
            add_memory(search, MP_ROOT_STACK, sp, MIN(range->span.end, sp + MAX_SHIM_STACK_BYTES));
    }
}

/* The thread's stack pointers are those from the index `first` on. */
static void add_running(const struct thread_search *search, const struct mp_thread_descriptor *thread,
                        guint first)
{
    struct mp_thread_roots *roots = search->roots;
    const GArray *pointers = roots->stack_pointers;
    struct mp_span own = own_stack(search, thread);
    add_storage(search, thread->thread_pointer);
    struct mp_span signal_stack =
        add_signal_stack(search, thread->thread_pointer, own,
                         first < pointers->len ? g_array_index(pointers, uint64_t, first) : 0);
    mp_spans_add(roots->stacks, own.start, own.end);
    add_memory(search, MP_ROOT_STACK, own.start, own.end);
    latest(search)->stack = own;
    /* A fiber's stack may be an array in this one, so with fibers mp_fibers_finish decides. */
    for (guint i = first; i < pointers->len; i++) {
        uint64_t *sp = &g_array_index(pointers, uint64_t, i);
        if (mp_span_has(signal_stack, *sp)) {
            *sp = 0;
        } else if (!mp_span_has(own, *sp)) {
            add_shim_stack(search, *sp);
        } else if (!search->job->state->fiber_return) {
            mp_spans_add(roots->dead, own.start, *sp);
            break;
        }
    }
}

static void add_by_pointer(const struct thread_search *search, uint64_t thread_pointer, guint first)
{
    const struct mp_thread_descriptor *thread =
        g_hash_table_lookup(search->by_pointer, GSIZE_TO_POINTER(thread_pointer));
    g_hash_table_remove(search->by_pointer, GSIZE_TO_POINTER(thread_pointer));
    if (thread)
        add_running(search, thread, first);
}

static void add_stopped(const struct thread_search *search, const struct mp_stopped_thread *stopped)
{
    guint first = search->roots->stack_pointers->len;
    begin_thread(search, stopped->tid);
    latest(search)->frame = mp_live_frames_of_thread(search->frames, stopped);
    const struct mp_thread_descriptor *thread =
        g_hash_table_lookup(search->by_tid, GINT_TO_POINTER(stopped->tid));
    if (thread)
        add_by_pointer(search, thread->thread_pointer, first);
}

/* The loader keeps an ended thread's dynamic storage for as long as its stack. */
static void add_ended(const struct thread_search *search, const struct mp_thread_descriptor *thread)
{
    const struct mp_block_index *index = search->index;
    if (!thread->is_cached) {
        begin_thread(search, 0);
        add_word(search, thread->result);
        add_word(search, thread->thread_pointer);
        mp_spans_add(search->roots->dead, thread->stack.start, thread->stack.end);
    }
    uint32_t vector = mp_block_index_find(index, thread->tls_vector);
    if (vector == MP_NO_BLOCK)
        return;
    size_t count = MIN(mp_block_size(&index->blocks[vector].block), (uint64_t)MAX_TLS_VECTOR_BYTES) / 8;
    g_autofree uint64_t *words = g_new0(uint64_t, count + 1);
    mp_remote_read(&search->job->layout->remote, index->blocks[vector].key, words, count * 8);
    /* Each entry is the storage's address and, if it was allocated, its block's. */
    for (size_t i = 1; i < count; i += 2) {
        uint32_t block = mp_block_index_find(index, words[i]);
        if (block != MP_NO_BLOCK && index->blocks[block].key == words[i])
            mp_spans_add(search->roots->dead, words[i], mp_block_end(&index->blocks[block]));
    }
}

/* One that pthread_create is about to start looks like one that has ended, but its creator has it at hand. */
static void add_unstarted(const struct thread_search *search, const GArray *descriptors)
{
    const GArray *at_hand = search->roots->at_hand;
    g_autoptr(GHashTable) idle = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < descriptors->len; i++) {
        struct mp_thread_descriptor *thread = &g_array_index(descriptors, struct mp_thread_descriptor, i);
        if (!thread->is_cached && thread->tid <= 0)
            g_hash_table_insert(idle, GSIZE_TO_POINTER(thread->address), thread);
    }
    for (guint i = 0; i < at_hand->len; i++) {
        void *word = GSIZE_TO_POINTER(g_array_index(at_hand, uint64_t, i));
        const struct mp_thread_descriptor *thread = g_hash_table_lookup(idle, word);
        if (!thread)
            continue;
        begin_thread(search, 0);
        g_array_append_vals(search->roots->words, thread->start, G_N_ELEMENTS(thread->start));
        g_hash_table_remove(idle, word);
    }
}

static void add_threads(const struct thread_search *search, const GArray *descriptors)
{
    const struct mp_scan_job *job = search->job;
    const struct mp_exit_state *state = job->state;
    for (guint i = 0; i < descriptors->len; i++) {
        struct mp_thread_descriptor *thread = &g_array_index(descriptors, struct mp_thread_descriptor, i);
        mp_spans_add(search->roots->reserved, thread->stack.start, thread->stack.end);
        bool waits_in_shim = state->tid && thread->thread_pointer == state->thread_pointer;
        if (!waits_in_shim && (thread->is_cached || thread->tid <= 0)) {
            add_ended(search, thread);
        } else {
            g_hash_table_insert(search->by_pointer, GSIZE_TO_POINTER(thread->thread_pointer), thread);
            g_hash_table_insert(search->by_tid, GINT_TO_POINTER(thread->tid), thread);
        }
    }
    if (state->tid) {
        begin_thread(search, state->tid);
        latest(search)->frame = mp_live_frames_of_exit(search->frames);
        add_by_pointer(search, state->thread_pointer, 0);
    }
    for (guint i = 0; job->threads && i < job->threads->len; i++)
        add_stopped(search, &g_array_index(job->threads, struct mp_stopped_thread, i));
    add_unstarted(search, descriptors);
    /* Of any other thread, nothing says how much of its stack is in use. */
    for (guint i = 0; i < descriptors->len; i++) {
        const struct mp_thread_descriptor *thread =
            &g_array_index(descriptors, struct mp_thread_descriptor, i);
        if (g_hash_table_contains(search->by_pointer, GSIZE_TO_POINTER(thread->thread_pointer))) {
            begin_thread(search, thread->tid);
            add_by_pointer(search, thread->thread_pointer, search->roots->stack_pointers->len);
        }
    }
}

static bool has_thread_at(const struct mp_thread_roots *roots, uint64_t thread_pointer)
{
    for (guint i = 0; i < roots->threads->len; i++)
        if (g_array_index(roots->threads, struct mp_scanned_thread, i).thread_pointer == thread_pointer)
            return true;
    return false;
}

/* Then the first thread has vanished in the midst of its functions, whose variables the child may still use.
 */
static bool was_forked_by_other_thread(const struct mp_thread_roots *roots, const struct mp_scan_job *job)
{
    for (guint i = 0; i < roots->threads->len; i++) {
        const struct mp_scanned_thread *thread = &g_array_index(roots->threads, struct mp_scanned_thread, i);
        if (thread->tid == job->frozen->own_pid)
            return thread->thread_pointer && thread->thread_pointer != job->state->first_thread_pointer;
    }
    return false;
}

/* Its storage and its table of dynamic storage lie in a mapping of the loader's, which is not the program's.
 */
static void reserve_first_storage(const struct thread_search *search)
{
    enum { ENTRY_BYTES = 16 };
    const struct mp_exit_state *state = search->job->state;
    struct mp_remote *remote = &search->job->layout->remote;
    uint64_t pointer = state->first_thread_pointer, vector, length;
    mp_spans_add(search->roots->reserved, pointer - state->tls_bytes_below, pointer + state->tls_bytes_above);
    mp_remote_read(remote, pointer + MP_TLS_VECTOR_OFFSET, &vector, sizeof vector);
    mp_remote_read(remote, vector - ENTRY_BYTES, &length, sizeof length);
    if (length < MAX_TLS_VECTOR_BYTES / ENTRY_BYTES)
        mp_spans_add(search->roots->reserved, vector, vector + (length + 1) * ENTRY_BYTES);
}

void mp_thread_roots_init(struct mp_thread_roots *roots, const struct mp_scan_job *job,
                          const struct mp_block_index *index)
{
    *roots = (struct mp_thread_roots){.threads = g_array_new(false, false, sizeof(struct mp_scanned_thread)),
                                      .memory = g_array_new(false, false, sizeof(struct mp_thread_memory)),
                                      .words = g_array_new(false, false, sizeof(uint64_t)),
                                      .at_hand = g_array_new(false, false, sizeof(uint64_t)),
                                      .stack_pointers = g_array_new(false, false, sizeof(uint64_t)),
                                      .stacks = mp_spans_new(),
                                      .dead = mp_spans_new(),
                                      .reserved = mp_spans_new()};
    g_autoptr(GHashTable) by_pointer = g_hash_table_new(NULL, NULL), by_tid = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) descriptors = mp_thread_list_read(job);
    struct thread_search search = {roots, job, index, mp_frame_reader_new(job, roots), by_pointer, by_tid};
    add_threads(&search, descriptors);
    mp_frame_reader_free(search.frames);

    const struct mp_exit_state *state = job->state;
    const struct mp_mapping *first_stack = mp_maps_find(job->layout->maps, state->arguments);
    if (!has_thread_at(roots, state->first_thread_pointer)) {
        begin_thread(&search, 0);
        add_storage(&search, state->first_thread_pointer);
        if (first_stack && was_forked_by_other_thread(roots, job))
            add_memory(&search, MP_ROOT_STACK, first_stack->start, state->arguments);
    }
    if (first_stack)
        add_memory(&search, MP_ROOT_ENVIRONMENT, state->arguments, first_stack->end);
    latest(&search)->words_end = roots->words->len;
    reserve_first_storage(&search);
    mp_spans_merge(roots->dead);
    mp_spans_merge(roots->reserved);
}

void mp_thread_roots_destroy(struct mp_thread_roots *roots)
{
    GArray *arrays[] = {roots->at_hand,        roots->threads, roots->memory, roots->words,
                        roots->stack_pointers, roots->stacks,  roots->dead,   roots->reserved};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
}

static void add_frames(struct mp_remote_unwinder *unwinder, struct mp_frame_registers frame, GArray *frames)
{
    do {
        struct mp_root_frame described = {.sp = frame.sp, .pc = frame.pc};
        memcpy(described.registers, frame.values, sizeof described.registers);
        g_array_append_val(frames, described);
    } while (frames->len < MAX_FRAMES && mp_remote_unwinder_step(unwinder, &frame) == MP_UNWOUND_CALL);
}

void mp_thread_roots_describe(const struct mp_thread_roots *roots, const struct mp_scan_job *job)
{
    const struct mp_heap_graph *graph = job->heap_graph;
    g_autofree bool *has_roots = g_new0(bool, roots->threads->len + 1);
    for (guint i = 0; i < graph->roots->len; i++) {
        const struct mp_root_edge *root = &g_array_index(graph->roots, struct mp_root_edge, i);
        has_roots[root->thread] |= root->kind != MP_ROOT_THREAD_LOCAL;
    }
    struct mp_remote_unwinder *unwinder = mp_remote_unwinder_new(job->layout);
    for (guint i = 0; i < roots->threads->len; i++) {
        const struct mp_scanned_thread *thread = &g_array_index(roots->threads, struct mp_scanned_thread, i);
        struct mp_root_thread described = {.tid = thread->tid,
                                           .thread_pointer = thread->thread_pointer,
                                           .frames = g_array_new(false, false, sizeof(struct mp_root_frame))};
        if (has_roots[i + 1] && thread->frame.sp)
            add_frames(unwinder, thread->frame, described.frames);
        g_array_append_val(graph->threads, described);
    }
    mp_remote_unwinder_free(unwinder);
}
