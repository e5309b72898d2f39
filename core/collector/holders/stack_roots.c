#include "core/collector/holders/stack_roots.h"

#include <inttypes.h>

#include "core/collector/holders/stale_words.h"
#include "core/store/leak_kind.h"
#include "core/symbols/names.h"

struct named_frame {
    struct mp_span span;
    char *name; /* with its thread's; NULL unless the function is the program's own */
    GArray *variables;
};

struct named_stack {
    const struct mp_root_naming *naming;
    char *thread;
    struct named_frame *frames; /* innermost first */
    guint count;
};

static bool is_runtime_file(const char *name)
{
    return mp_name_starts_with_any(
        name, (const char *[]){"libc.so", "ld-", "libstdc++", "libc++", "libmemprof", NULL});
}

static bool is_runtime_function(const char *name)
{
    return mp_name_is_of_library(name) || g_str_has_prefix(name, "memprof_");
}

static char *name_function(struct mp_loaded_file *file, uint64_t address)
{
    g_autoptr(GArray) sources = g_array_new(false, false, sizeof(struct mp_source_frame));
    mp_module_resolve(file->symbols, address, sources);
    /* A thread's own function is often inlined into the library's. */
    for (guint i = sources->len; i-- > 0;) {
        const struct mp_source_frame *source = &g_array_index(sources, struct mp_source_frame, i);
        file->has_nameless_roots |= !source->function;
        if (!source->function)
            return g_strdup_printf("%s+0x%" PRIx64, file->name,
                                   source->function_start ? source->function_start : address);
        if (!is_runtime_function(source->function))
            return mp_name_plain(source->function);
    }
    return NULL;
}

static struct named_frame name_frame(const struct named_stack *stack, const struct mp_root_frame *frame)
{
    struct named_frame named = {{frame->sp, frame[1].sp},
                                .variables = g_array_new(false, false, sizeof(struct mp_variable))};
    struct mp_loaded_file *file = mp_loaded_files_at(stack->naming->files, frame->pc);
    if (!file || !file->symbols || is_runtime_file(file->name))
        return named;
    g_autofree char *function = name_function(file, frame->pc - file->bias);
    if (function) {
        named.name = g_strconcat(stack->thread, " ", function, NULL);
        mp_variables_local(stack->naming->shapes->types, file->symbols, frame->pc - file->bias,
                           (struct mp_frame_state){frame->registers, frame->sp, frame[1].sp},
                           named.variables);
    }
    return named;
}

static void name_variable(const struct named_stack *stack, const struct mp_variable *variable,
                          struct mp_root_run *run)
{
    g_autofree char *function = mp_name_plain(variable->function);
    g_autofree char *name = g_strconcat(stack->thread, " ", function, "::", variable->name, NULL);
    mp_root_naming_variable(
        stack->naming, run,
        (struct mp_placed_variable){{variable->start, variable->start + variable->size_bytes},
                                    variable->type,
                                    name,
                                    "thread",
                                    variable->start,
                                    .is_local = true});
}

/* The scan has met such a value where a callee saved it, but could not tell whose it was. */
static void name_registers(const struct named_stack *stack, const struct named_frame *frame)
{
    const struct mp_heap_graph *graph = stack->naming->graph;
    for (guint i = 0; i < frame->variables->len; i++) {
        const struct mp_variable *variable = &g_array_index(frame->variables, struct mp_variable, i);
        uint32_t block = mp_heap_graph_block_at(graph, variable->register_value);
        if (block == graph->block_count || graph->verdicts[block].kind != MP_LEAK_REACHABLE ||
            is_runtime_function(variable->function))
            continue;
        struct mp_root_edge edge = {.block = block,
                                    .is_interior = variable->register_value != graph->blocks[block].key};
        name_variable(stack, variable, &(struct mp_root_run){&edge, &edge + 1});
    }
}

static const struct mp_variable *variable_at(const struct named_frame *frame, uint64_t address)
{
    for (guint i = 0; i < frame->variables->len; i++) {
        const struct mp_variable *variable = &g_array_index(frame->variables, struct mp_variable, i);
        if (variable->start && address - variable->start < variable->size_bytes &&
            !is_runtime_function(variable->function))
            return variable;
    }
    return NULL;
}

static void name_next(const struct named_stack *stack, struct mp_root_run *run)
{
    uint64_t address = run->next->address;
    guint index = 0;
    /* Registers, and the red zone, are the innermost frame's. */
    while (index < stack->count && address >= stack->frames[index].span.end)
        index++;
    const struct mp_variable *variable =
        index < stack->count ? variable_at(&stack->frames[index], address) : NULL;
    if (variable) {
        name_variable(stack, variable, run);
        return;
    }
    /* A library's frame keeps its caller's registers and arguments. */
    while (index < stack->count && !stack->frames[index].name)
        index++;
    mp_root_naming_place(stack->naming, run, 1,
                         index < stack->count ? stack->frames[index].name : stack->thread, "thread",
                         MP_CLAIM_STALE);
}

static int compare_by_claim(const void *left, const void *right, void *unused)
{
    (void)unused;
    return (int)mp_label_claim(((const struct mp_root_pointer *)left)->label) -
           (int)mp_label_claim(((const struct mp_root_pointer *)right)->label);
}

/* A pointer is handed down from call to call. Only the best copy counts, and of equals the outermost. */
static void keep_outermost(GArray *pointers, guint first)
{
    struct mp_root_pointer *own = &g_array_index(pointers, struct mp_root_pointer, first);
    guint count = pointers->len - first;
    g_qsort_with_data(own, (int)count, sizeof *own, compare_by_claim, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < count; i++)
        if (!g_hash_table_add(seen, GUINT_TO_POINTER(own[i].block)) &&
            mp_label_claim(own[i].label) >= MP_CLAIM_BORROWED)
            own[i].label = mp_label(mp_label_step(own[i].label), MP_CLAIM_NONE);
}

static void reverse(GArray *pointers, guint first)
{
    struct mp_root_pointer *all = (struct mp_root_pointer *)pointers->data;
    for (guint low = first, high = pointers->len; low + 1 < high; low++, high--) {
        struct mp_root_pointer kept = all[low];
        all[low] = all[high - 1];
        all[high - 1] = kept;
    }
}

void mp_stack_roots_name(const struct mp_root_naming *naming, struct mp_root_run run)
{
    const GArray *frames =
        g_array_index(naming->graph->threads, struct mp_root_thread, run.next->thread - 1).frames;
    /* Where the outermost frame ends is not known. */
    struct named_stack stack = {naming, mp_root_naming_thread(naming, run.next->thread),
                                g_new(struct named_frame, frames->len), MAX(frames->len, 1) - 1};
    for (guint i = 0; i < stack.count; i++)
        stack.frames[i] = name_frame(&stack, &g_array_index(frames, struct mp_root_frame, i));

    guint first = naming->pointers->len;
    for (guint i = 0; i < stack.count || run.next != run.end; i++) {
        while (run.next != run.end && (i >= stack.count || run.next->address < stack.frames[i].span.end))
            name_next(&stack, &run);
        if (i < stack.count)
            name_registers(&stack, &stack.frames[i]);
    }
    reverse(naming->pointers, first);
    keep_outermost(naming->pointers, first);

    for (guint i = 0; i < stack.count; i++) {
        g_free(stack.frames[i].name);
        g_array_unref(stack.frames[i].variables);
    }
    g_free(stack.frames);
    g_free(stack.thread);
}
