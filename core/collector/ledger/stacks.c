#include "core/collector/ledger/stacks.h"

#include <string.h>

#define UNKNOWN "(unknown)"

enum { MAX_FRAMES_AS_TEXT = 12 };

struct mp_stacks {
    struct mp_store *store;
    GHashTable *lines;        /* from a location to its line_id */
    GHashTable *by_addresses; /* sets of origins */
    GHashTable *by_lines;
    GString *text, *list;
    uint32_t location_count;
};

static guint hash_line(const void *key)
{
    const struct mp_location *location = key;
    return g_str_hash(location->source.function) + (guint)location->source.line;
}

/* A compiler may copy one call to several addresses. Without line information there is no telling. */
static gboolean same_line(const void *left, const void *right)
{
    const struct mp_location *a = left, *b = right;
    return a->source.line == b->source.line && a->source.inlined == b->source.inlined &&
           (a->source.file || a->address == b->address) &&
           strcmp(a->source.function, b->source.function) == 0 &&
           g_strcmp0(a->source.file, b->source.file) == 0 &&
           (a->module == b->module ||
            (a->module && b->module && strcmp(a->module->path, b->module->path) == 0));
}

static guint hash_stack(const void *key)
{
    const struct mp_origin *origin = key;
    guint hash = 0;
    for (uint32_t i = 0; i < origin->location_count; i++)
        hash = (hash + origin->locations[i]->line_id) * 2654435761U + 1;
    return hash;
}

static gboolean same_addresses(const void *left, const void *right)
{
    const struct mp_origin *a = left, *b = right;
    return a->location_count == b->location_count &&
           (!a->location_count ||
            memcmp(a->locations, b->locations, a->location_count * sizeof(void *)) == 0);
}

static gboolean same_lines(const void *left, const void *right)
{
    const struct mp_origin *a = left, *b = right;
    if (a->location_count != b->location_count)
        return false;
    for (uint32_t i = 0; i < a->location_count; i++)
        if (a->locations[i]->line_id != b->locations[i]->line_id)
            return false;
    return true;
}

struct mp_stacks *mp_stacks_new(struct mp_store *store)
{
    struct mp_stacks *stacks = g_new0(struct mp_stacks, 1);
    stacks->store = store;
    stacks->lines = g_hash_table_new(hash_line, same_line);
    stacks->by_addresses = g_hash_table_new(hash_stack, same_addresses);
    stacks->by_lines = g_hash_table_new(hash_stack, same_lines);
    stacks->text = g_string_new(NULL);
    stacks->list = g_string_new(NULL);
    return stacks;
}

static void write_module(struct mp_stacks *stacks, struct mp_module_file *module)
{
    module->written = true;
    mp_store_row(stacks->store,
                 "INSERT INTO modules(id, path, name, build_id, size, modified_ns) VALUES (?, ?, ?, ?, ?, ?)",
                 "itttzz", (int64_t)module->id, module->path, module->name, module->build_id,
                 module->size_bytes, module->modified_ns);
}

static void write_location(struct mp_stacks *stacks, struct mp_location *location)
{
    struct mp_module_file *module = location->module;
    if (module && !module->written)
        write_module(stacks, module);
    location->id = ++stacks->location_count;
    const struct mp_location *first = g_hash_table_lookup(stacks->lines, location);
    if (!first)
        g_hash_table_add(stacks->lines, location);
    location->line_id = first ? first->id : location->id;
    const struct mp_source_frame *source = &location->source;
    const char *slash = source->file ? strrchr(source->file, '/') : NULL;
    location->text = source->file ? g_strdup_printf("%s (%s:%d)", source->function,
                                                    slash ? slash + 1 : source->file, source->line)
                                  : source->function;
    g_snprintf(location->id_text, sizeof location->id_text, "%u", location->id);
    mp_store_row(stacks->store, "INSERT INTO locations VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "izittzit",
                 (int64_t)location->id, (int64_t)(module ? module->id : 0), (int64_t)location->address,
                 source->function, source->file, (int64_t)source->line, (int64_t)source->inlined,
                 location->text);
}

/* NULL for a deep stack: there are many of those, and their texts would be most of the capture. */
static const char *stack_text(GString *text, const struct mp_origin *origin)
{
    if (origin->location_count > MAX_FRAMES_AS_TEXT)
        return NULL;
    g_string_assign(text, origin->location_count ? origin->locations[0]->text : UNKNOWN);
    for (uint32_t depth = 1; depth < origin->location_count; depth++)
        g_string_append(g_string_append(text, " <- "), origin->locations[depth]->text);
    return text->str;
}

static const char *location_list(GString *list, const struct mp_origin *origin)
{
    /* An id's text has room for its comma. */
    char *end =
        g_string_set_size(list, 2 + origin->location_count * sizeof origin->locations[0]->id_text)->str;
    *end++ = '[';
    for (uint32_t depth = 0; depth < origin->location_count; depth++) {
        if (depth)
            *end++ = ',';
        end = stpcpy(end, origin->locations[depth]->id_text);
    }
    stpcpy(end, "]");
    return list->str;
}

static void write_stack(struct mp_stacks *stacks, const struct mp_origin *origin)
{
    struct mp_source_frame first = {.function = UNKNOWN};
    if (origin->location_count)
        first = origin->locations[0]->source;
    mp_store_row(stacks->store, "INSERT INTO stack_rows VALUES (?, ?, ?, ?, ?, ?)", "ittztt",
                 (int64_t)origin->exact_stack_id, first.function, first.file, (int64_t)first.line,
                 stack_text(stacks->text, origin), location_list(stacks->list, origin));
}

void mp_stacks_identify(struct mp_stacks *stacks, struct mp_origin *origin)
{
    if (origin->stack_id)
        return;
    for (uint32_t i = 0; i < origin->location_count; i++)
        if (!origin->locations[i]->id)
            write_location(stacks, origin->locations[i]);

    const struct mp_origin *twin = g_hash_table_lookup(stacks->by_addresses, origin);
    if (twin) {
        origin->exact_stack_id = twin->exact_stack_id;
        origin->stack_id = twin->stack_id;
        return;
    }
    g_hash_table_add(stacks->by_addresses, origin);
    origin->exact_stack_id = g_hash_table_size(stacks->by_addresses);
    twin = g_hash_table_lookup(stacks->by_lines, origin);
    if (!twin)
        g_hash_table_add(stacks->by_lines, origin);
    origin->stack_id = twin ? twin->stack_id : origin->exact_stack_id;
    write_stack(stacks, origin);
}

GList *mp_stacks_lines(const struct mp_stacks *stacks)
{
    return g_hash_table_get_keys(stacks->lines);
}
