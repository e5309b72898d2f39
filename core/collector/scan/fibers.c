#include "core/collector/scan/fibers.h"

#include <stddef.h>
#include <ucontext.h>

#include "core/collector/scan/spans.h"

struct mp_fibers {
    const struct mp_scan_job *job;
    const struct mp_block_index *index;
    GArray *stacks;         /* spans, of fibers that have not returned */
    GArray *returned;       /* spans, of those that have */
    GArray *stack_pointers; /* saved ones */
    GArray *dead;           /* spans */
};

struct mp_fibers *mp_fibers_new(const struct mp_block_index *index)
{
    struct mp_fibers fibers = {
        index->job,    index, mp_spans_new(), mp_spans_new(), g_array_new(false, false, sizeof(uint64_t)),
        mp_spans_new()};
    return g_memdup2(&fibers, sizeof fibers);
}

#if defined __x86_64__

enum { MAX_RETURN_CODE_BYTES = 128 };

static uint64_t read_word(const struct mp_fibers *fibers, uint64_t address)
{
    uint64_t word;
    mp_remote_read(&fibers->job->layout->remote, address, &word, sizeof word);
    return word;
}

/*
 * makecontext leaves a return address at the top of the stack. When the fiber returns there, a call from that
 * code overwrites it. Without either, uc_stack is not a stack: swapcontext does not fill it in.
 */
static void add_stack(const struct mp_fibers *fibers, const stack_t *stack)
{
    uint64_t start = (uintptr_t)stack->ss_sp, top = ((start + stack->ss_size - 8) & -(uint64_t)16) - 8;
    uint64_t past_return = start ? read_word(fibers, top) - fibers->job->state->fiber_return : UINT64_MAX;
    if (past_return < MAX_RETURN_CODE_BYTES)
        mp_spans_add(past_return ? fibers->returned : fibers->stacks, start, top + 8);
}

static void add_context(const struct mp_fibers *fibers, uint64_t address)
{
    static const int scratch[] = {REG_R8, REG_R9, REG_RDX, REG_RCX};
    ucontext_t context;
    mp_remote_read(&fibers->job->layout->remote, address, &context, offsetof(ucontext_t, uc_sigmask));
    add_stack(fibers, &context.uc_stack);
    /* If it has been resumed since, other calls have overwritten the return address of swapcontext. */
    uint64_t sp = (uint64_t)context.uc_mcontext.gregs[REG_RSP],
             pc = (uint64_t)context.uc_mcontext.gregs[REG_RIP];
    if (!pc || read_word(fibers, sp - 8) != pc)
        return;
    g_array_append_val(fibers->stack_pointers, sp);
    for (size_t i = 0; i < G_N_ELEMENTS(scratch); i++) {
        uint64_t slot = address + offsetof(ucontext_t, uc_mcontext.gregs) + scratch[i] * sizeof(greg_t);
        mp_spans_add(fibers->dead, slot, slot + sizeof(greg_t));
    }
}

/* A context points to its own floating-point registers. */
void mp_fibers_search(void *fibers, uint64_t address, const uint64_t *words, size_t count)
{
    uint64_t context = address - offsetof(ucontext_t, uc_mcontext.fpregs);
    for (size_t i = 0; i < count; i++, context += sizeof *words)
        if (words[i] == context + offsetof(ucontext_t, __fpregs_mem))
            add_context(fibers, context);
}

#else

void mp_fibers_search(void *fibers G_GNUC_UNUSED, uint64_t address G_GNUC_UNUSED,
                      const uint64_t *words G_GNUC_UNUSED, size_t count G_GNUC_UNUSED)
{
}

#endif

/* Lowers the limit of the stack that each pointer lies in. A limit of 0 is none yet. */
static void lower_limits(const GArray *stacks, const GArray *pointers, const GArray *excluded,
                         uint64_t *limits)
{
    for (guint i = 0; i < pointers->len; i++) {
        uint64_t sp = g_array_index(pointers, uint64_t, i);
        if (mp_spans_have(stacks, sp) && !(excluded && mp_spans_have(excluded, sp))) {
            uint64_t *limit = &limits[mp_spans_search(stacks, sp)];
            *limit = *limit ? MIN(*limit, sp) : sp;
        }
    }
}

/* A stack is dead below where a thread runs on it, or else below its lowest saved context. */
static void trim(const struct mp_fibers *fibers, const GArray *stacks, const GArray *inner_stacks,
                 const struct mp_thread_roots *threads, GArray *dead)
{
    g_autofree uint64_t *running = g_new0(uint64_t, stacks->len + 1),
                        *saved = g_new0(uint64_t, stacks->len + 1);
    lower_limits(stacks, threads->stack_pointers, inner_stacks, running);
    lower_limits(stacks, fibers->stack_pointers, inner_stacks, saved);
    for (guint i = 0; i < stacks->len; i++)
        mp_spans_add(dead, mp_spans_at(stacks, i).start, running[i] ? running[i] : saved[i]);
}

/* A pool of stacks often keeps its links, or a fiber's own data, at the far end. */
static void add_unused(const struct mp_fibers *fibers, struct mp_span span, GArray *dead)
{
    enum { MAX_HEADER_BYTES = 2048 };
    if (mp_block_index_is_undivided(fibers->index, span))
        mp_spans_add(dead, span.start + MIN((span.end - span.start) / 8, MAX_HEADER_BYTES), span.end);
}

void mp_fibers_finish(struct mp_fibers *fibers, struct mp_thread_roots *threads)
{
    mp_spans_merge(fibers->stacks);
    mp_spans_merge(threads->stacks);
    trim(fibers, threads->stacks, fibers->stacks, threads, threads->dead);
    /* A fiber's stack that was an array on another stack may have gone out of scope, and so is left whole. */
    g_autoptr(GArray) unused = mp_spans_new();
    for (guint i = 0; i < fibers->returned->len; i++)
        if (!mp_spans_have(fibers->stacks, mp_spans_at(fibers->returned, i).start))
            g_array_append_val(unused, g_array_index(fibers->returned, struct mp_span, i));
    trim(fibers, fibers->stacks, NULL, threads, unused);
    for (guint i = 0; i < unused->len; i++)
        if (!mp_spans_have(threads->stacks, mp_spans_at(unused, i).start))
            add_unused(fibers, mp_spans_at(unused, i), threads->dead);
    g_array_append_vals(threads->dead, fibers->dead->data, fibers->dead->len);
    mp_spans_merge(threads->dead);
    g_array_unref(fibers->stacks);
    g_array_unref(fibers->returned);
    g_array_unref(fibers->stack_pointers);
    g_array_unref(fibers->dead);
    g_free(fibers);
}
