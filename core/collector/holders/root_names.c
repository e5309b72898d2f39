#include "core/collector/holders/root_names.h"

#include <string.h>

#include "core/collector/holders/stack_roots.h"
#include "core/collector/holders/stale_words.h"
#include "core/collector/scan/spans.h"

static void add_storage_roots(struct mp_heap_graph *graph, const struct mp_thread_storage *storage,
                              uint8_t *stale_edges)
{
    uint32_t block = mp_heap_graph_block_at(graph, storage->start);
    /* A program may give a thread a block for its stack, with the static storage at the top. */
    uint64_t thread_pointer =
        g_array_index(graph->threads, struct mp_root_thread, storage->thread - 1).thread_pointer;
    if (block == graph->block_count || block == mp_heap_graph_block_at(graph, thread_pointer))
        return;
    for (uint32_t edge = graph->edge_ends[block]; edge < graph->edge_ends[block + 1]; edge++) {
        struct mp_root_edge root = {graph->blocks[block].key + (graph->offsets[edge] & MP_EDGE_MAX_OFFSET),
                                    graph->targets[edge],
                                    MP_ROOT_THREAD_LOCAL,
                                    storage->thread,
                                    (graph->offsets[edge] & MP_EDGE_INTERIOR) != 0,
                                    mp_bit_is_set(stale_edges, edge)};
        g_array_append_val(graph->roots, root);
        mp_bit_set(stale_edges, edge);
    }
}

GArray *mp_root_names_prepare(struct mp_heap_graph *graph, const struct mp_loaded_files *files,
                              uint8_t *stale_edges)
{
    for (guint i = 0; i < graph->roots->len; i++) {
        const struct mp_root_edge *root = &g_array_index(graph->roots, struct mp_root_edge, i);
        if (root->kind == MP_ROOT_GLOBAL)
            mp_loaded_files_open(files, root->address);
    }
    for (guint i = 0; i < graph->threads->len; i++) {
        const GArray *frames = g_array_index(graph->threads, struct mp_root_thread, i).frames;
        for (guint frame = 0; frame < frames->len; frame++)
            mp_loaded_files_open(files, g_array_index(frames, struct mp_root_frame, frame).pc);
    }
    GArray *storage = mp_loaded_files_find_storage(files, graph->threads);
    for (guint i = 0; i < storage->len; i++)
        add_storage_roots(graph, &g_array_index(storage, struct mp_thread_storage, i), stale_edges);
    return storage;
}

struct static_search {
    const struct mp_root_naming *naming;
    const GArray *storage;
    GHashTable *files_by_variable; /* the first that has a global of that name */
    GHashTable *file_names;
};

/* Up to the first pointer that has a symbol again. */
static uint64_t end_of_nameless(const struct static_search *search, const struct mp_loaded_file *file,
                                struct mp_root_run run)
{
    struct mp_variable variable;
    for (const struct mp_root_edge *edge = run.next + 1;
         edge != run.end && mp_span_has(file->span, edge->address); edge++)
        if (mp_variables_static(search->naming->shapes->types, file->symbols, edge->address - file->bias,
                                false, &variable))
            return edge->address;
    return file->span.end;
}

static void name_global(const struct static_search *search, struct mp_root_run *run)
{
    const struct mp_root_naming *naming = search->naming;
    uint64_t address = run->next->address;
    struct mp_loaded_file *file = mp_loaded_files_at(naming->files, address);
    struct mp_variable variable;
    if (!file) {
        mp_root_naming_place(naming, run, 1, "[data of a file]", "global", MP_CLAIM_UNTYPED);
    } else if (mp_variables_static(naming->shapes->types, file->symbols, address - file->bias, false,
                                   &variable)) {
        if (!g_hash_table_contains(search->files_by_variable, variable.name))
            g_hash_table_insert(search->files_by_variable, (void *)variable.name, (void *)file);
        /* Without a type, "server+0x38" could be taken for an address in the program of that name. */
        bool is_clear = variable.type || !g_hash_table_contains(search->file_names, variable.name);
        g_autofree char *name =
            is_clear && g_hash_table_lookup(search->files_by_variable, variable.name) == file
                ? g_strdup(variable.name)
                : g_strconcat(file->name, ":", variable.name, NULL);
        uint64_t start = file->bias + variable.start;
        mp_root_naming_variable(naming, run,
                                (struct mp_placed_variable){{start, start + variable.size_bytes},
                                                            variable.type,
                                                            name,
                                                            "global",
                                                            start - variable.offset,
                                                            .is_symbol = true});
    } else {
        file->has_nameless_roots = true;
        mp_root_naming_variable(naming, run,
                                (struct mp_placed_variable){{address, end_of_nameless(search, file, *run)},
                                                            NULL,
                                                            file->name,
                                                            "global",
                                                            .origin = file->bias});
    }
}

/* The last that begins at or before the pointer, if it is that thread's. */
static const struct mp_thread_storage *storage_at(const GArray *all, const struct mp_root_edge *edge)
{
    guint low = 0;
    for (guint high = all->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(all, struct mp_thread_storage, middle).start <= edge->address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct mp_thread_storage *storage =
        low ? &g_array_index(all, struct mp_thread_storage, low - 1) : NULL;
    return storage && storage->thread == edge->thread ? storage : NULL;
}

static void name_thread_local(const struct static_search *search, struct mp_root_run *run)
{
    const struct mp_root_naming *naming = search->naming;
    const struct mp_root_edge *edge = run->next;
    const struct mp_thread_storage *storage = storage_at(search->storage, edge);
    g_autofree char *thread = mp_root_naming_thread(naming, edge->thread);
    struct mp_variable variable;
    bool is_named = storage && mp_variables_static(naming->shapes->types, storage->file->symbols,
                                                   edge->address - storage->start, true, &variable);
    g_autofree char *name = g_strconcat(thread, " ", is_named ? variable.name : "(thread-local)", NULL);
    if (is_named) {
        uint64_t start = storage->start + variable.start;
        mp_root_naming_variable(naming, run,
                                (struct mp_placed_variable){{start, start + variable.size_bytes},
                                                            variable.type,
                                                            name,
                                                            "thread-local",
                                                            start - variable.offset,
                                                            .is_symbol = true});
    } else {
        mp_root_naming_place(naming, run, 1, name, "thread-local", MP_CLAIM_UNTYPED);
    }
}

/* Anonymous mappings have one name, since they come and go, and the kernel joins them. */
static void name_mapping(const struct mp_root_naming *naming, struct mp_root_run *run)
{
    const struct mp_mapping *mapping = mp_maps_find(naming->files->layout->maps, run->next->address);
    g_autofree char *path = g_utf8_make_valid(mapping && *mapping->path ? mapping->path : "", -1);
    g_autofree char *name = *path ? g_strdup_printf("[mapping %s]", path) : g_strdup("[anonymous mapping]");
    const struct mp_root_edge *end = run->next + 1;
    while (mapping && end != run->end && end->kind == MP_ROOT_MAPPING &&
           mp_span_has((struct mp_span){mapping->start, mapping->end}, end->address))
        end++;
    mp_root_naming_place(naming, run, (size_t)(end - run->next), name, "mapping", MP_CLAIM_UNTYPED);
}

static void name_other(const struct mp_root_naming *naming, struct mp_root_run *run)
{
    static const struct {
        const char *name, *kind;
        enum mp_pointer_claim claim;
    } places[] = {
        [MP_ROOT_ENVIRONMENT] = {"[environment]", "runtime", MP_CLAIM_UNTYPED},
        [MP_ROOT_INHERITED] = {"[blocks of the parent]", "runtime", MP_CLAIM_UNTYPED},
        [MP_ROOT_KERNEL] = {"[kernel]", "runtime", MP_CLAIM_BORROWED},
        [MP_ROOT_RUNTIME] = {"[loader and allocator]", "runtime", MP_CLAIM_RUNTIME},
        [MP_ROOT_UNRECORDED] = {"[unrecorded blocks]", "unknown", MP_CLAIM_LAST},
    };
    const struct mp_root_edge *edge = run->next;
    mp_root_naming_place(naming, run, 1, places[edge->kind].name, places[edge->kind].kind,
                         places[edge->kind].claim);
}

static bool is_on_stack(const struct mp_root_edge *edge)
{
    return edge->kind == MP_ROOT_STACK || edge->kind == MP_ROOT_REGISTER;
}

static int compare_stack_roots(const void *left, const void *right)
{
    const struct mp_root_edge *a = left, *b = right;
    return a->thread != b->thread ? a->thread - b->thread
                                  : (a->address > b->address) - (a->address < b->address);
}

static struct mp_root_run run_of(const GArray *roots)
{
    const struct mp_root_edge *first = (const struct mp_root_edge *)roots->data;
    return (struct mp_root_run){first, first ? first + roots->len : NULL};
}

/* Takes them out of `roots`. The others, which can be millions, are in order as the scan found them. */
static void name_stacks(const struct mp_root_naming *naming, GArray *roots)
{
    g_autoptr(GArray) on_stacks = g_array_new(false, false, sizeof(struct mp_root_edge));
    struct mp_root_edge *all = (struct mp_root_edge *)roots->data;
    for (guint i = 0; i < roots->len; i++) {
        if (is_on_stack(&all[i]))
            g_array_append_val(on_stacks, all[i]);
        else
            all[i - on_stacks->len] = all[i];
    }
    g_array_set_size(roots, roots->len - on_stacks->len);
    g_array_sort(on_stacks, compare_stack_roots);
    for (struct mp_root_run run = run_of(on_stacks), thread = run; run.next != run.end;
         run.next = thread.end) {
        for (thread.next = thread.end = run.next;
             thread.end != run.end && thread.end->thread == run.next->thread;)
            thread.end++;
        mp_stack_roots_name(naming, thread);
    }
}

GArray *mp_root_names_give(struct mp_heap_graph *graph, const struct mp_loaded_files *files,
                           const GArray *storage, struct mp_shapes *shapes, struct mp_path_names *names)
{
    struct mp_root_naming naming = {
        graph, files, shapes, names,
        g_array_sized_new(false, false, sizeof(struct mp_root_pointer), graph->roots->len)};
    name_stacks(&naming, graph->roots);
    g_clear_pointer(&graph->blocks, g_free);

    g_autoptr(GHashTable) files_by_variable = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) file_names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < files->list->len; i++)
        g_hash_table_add(file_names, (void *)g_array_index(files->list, struct mp_loaded_file, i).name);
    struct static_search search = {&naming, storage, files_by_variable, file_names};
    for (struct mp_root_run run = run_of(graph->roots); run.next != run.end;) {
        if (run.next->kind == MP_ROOT_GLOBAL)
            name_global(&search, &run);
        else if (run.next->kind == MP_ROOT_THREAD_LOCAL)
            name_thread_local(&search, &run);
        else if (run.next->kind == MP_ROOT_MAPPING)
            name_mapping(&naming, &run);
        else
            name_other(&naming, &run);
    }
    g_free(g_array_steal(graph->roots, NULL));
    return naming.pointers;
}
