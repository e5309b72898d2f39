#include "query/analysis/stacks.h"

#include "core/store/packed_table.h"
#include "core/store/schema/stacks.h"
#include "query/analysis/frame_origin.h"

/* Far above 256 frames with their inlined calls. It bounds recursion over the stacks of a damaged capture. */
enum { MAX_FRAMES = 8192 };

/* Rows that were made together tend to be used together, and the next row costs less than a search. */
enum { PAGE_BITS = 7, MOST_STEPS = 8 };

enum { STACKS_PER_ARRAY = 1024 };

/* A row of stack_nodes. */
struct node {
    int64_t parent_id; /* 0: not recorded */
    int64_t address_id;
    const struct mp_stack *stack; /* NULL until it is asked for */
    bool is_outermost;
};

/* A table whose rows are read a page at a time. */
struct paged_table {
    mp_statement *query; /* gives the id first */
    GHashTable *pages;
    size_t row_bytes;
    void (*read_row)(mp_stacks *stacks, mp_statement *query, void *row);
    int page_bits;
    /* Fills a page with its packed rows, before the query gives the plain ones. May be NULL. */
    void (*unpack_page)(mp_stacks *stacks, uint64_t number, void *page, GError **error);
    uint64_t recent_number;
    char *recent_page;
};

/* A row of code_addresses. */
struct address {
    int64_t first_location_id, last_location_id;
    GPtrArray *frames; /* NULL until they are asked for */
};

struct mp_stacks {
    sqlite3 *db;
    guint users;
    mp_statement *site_query, *location_query;
    int64_t current_id; /* of the row on which site_query stands; INT64_MAX for none */
    struct paged_table nodes, addresses, accounts;
    struct mp_unpacker *unpacker; /* NULL unless nodes are packed */
    GHashTable *locations;        /* id to struct mp_stack_frame */
    GHashTable *function_numbers; /* from 1 */
    GHashTable *site_stacks;      /* stack_id to the struct mp_stack that stands in for a whole one */
    GStringChunk *strings;
    GPtrArray *frames, *pending_nodes, *address_frames;
    GPtrArray *stack_arrays;
    uint32_t stack_count, frame_count;
    int64_t site_depth;
    int shown_depth;
    struct mp_stack_frame cut_frame, missing_frame;
    const struct mp_stack *cut, *missing;
};

static GHashTable *open_stacks; /* by connection */
G_LOCK_DEFINE_STATIC(open_stacks);

static const char *keep_text(mp_stacks *stacks, mp_statement *row, int column)
{
    return g_string_chunk_insert_const(stacks->strings, mp_sql_text(row, column));
}

static void read_node(mp_stacks *stacks G_GNUC_UNUSED, mp_statement *query, void *row)
{
    *(struct node *)row = (struct node){.is_outermost = sqlite3_column_type(query, 1) == SQLITE_NULL,
                                        .parent_id = sqlite3_column_int64(query, 1),
                                        .address_id = sqlite3_column_int64(query, 2)};
}

static void read_address(mp_stacks *stacks G_GNUC_UNUSED, mp_statement *query, void *row)
{
    *(struct address *)row =
        (struct address){sqlite3_column_int64(query, 1), sqlite3_column_int64(query, 2), NULL};
}

static void read_account(mp_stacks *stacks, mp_statement *query, void *row)
{
    *(struct mp_account_stack *)row =
        (struct mp_account_stack){sqlite3_column_int64(query, 1), keep_text(stacks, query, 2)};
}

static struct paged_table open_table(sqlite3 *db, const char *select, size_t row_bytes,
                                     void (*read_row)(mp_stacks *, mp_statement *, void *), GError **error)
{
    return (struct paged_table){.query = mp_sql_prepare(db, error, "%s WHERE id BETWEEN ? AND ?", select),
                                .pages = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .row_bytes = row_bytes,
                                .read_row = read_row,
                                .page_bits = PAGE_BITS};
}

static void unpack_nodes(mp_stacks *stacks, uint64_t number, void *page, GError **error)
{
    enum { PARENT = MP_FIELD_INDEX(stack_node, parent_id), ADDRESS = MP_FIELD_INDEX(stack_node, address_id) };
    struct mp_statements statements;
    mp_statements_init(&statements, stacks->db);
    struct mp_packed_chunk chunk;
    mp_packed_chunk_read(&chunk, MP_PACKED_STACK_NODES, number, stacks->unpacker, &statements);
    bool is_sound = mp_packed_chunk_need(&chunk, stacks->unpacker, 0, &statements) &&
                    mp_packed_chunk_need(&chunk, stacks->unpacker, PARENT, &statements) &&
                    mp_packed_chunk_need(&chunk, stacks->unpacker, ADDRESS, &statements);
    for (uint32_t row = 0; is_sound && row < chunk.part.rows; row++) {
        int64_t parent_id = (int64_t)chunk.columns[PARENT][row];
        if (chunk.columns[0][row])
            ((struct node *)page)[row] = (struct node){.is_outermost = parent_id < 0,
                                                       .parent_id = MAX(parent_id, 0),
                                                       .address_id = (int64_t)chunk.columns[ADDRESS][row]};
    }
    mp_packed_chunk_clear(&chunk);
    mp_statements_end(&statements, *error ? NULL : error);
}

/* There can be millions, and SQL would take longer to hand them over than all that is done with them. */
static void open_nodes(mp_stacks *stacks, GError **error)
{
    bool is_packed = mp_sql_integer(stacks->db, error, "SELECT 1 FROM packed_rows WHERE id = %lld",
                                    (long long)mp_packed_key(MP_PACKED_STACK_NODES, 0));
    stacks->nodes = open_table(stacks->db,
                               is_packed ? "SELECT id, parent_id, address_id FROM stack_node_rows"
                                         : "SELECT id, parent_id, address_id FROM stack_nodes",
                               sizeof(struct node), read_node, error);
    if (is_packed) {
        stacks->unpacker = mp_unpacker_new();
        stacks->nodes.page_bits = __builtin_ctz(mp_packed_tables[MP_PACKED_STACK_NODES].chunk_ids);
        stacks->nodes.unpack_page = unpack_nodes;
    }
}

/* A row that the table lacks is all zeros. */
static void *find_row(mp_stacks *stacks, struct paged_table *table, int64_t id, GError **error)
{
    uint64_t number = (uint64_t)id >> table->page_bits, last_index = (1U << table->page_bits) - 1;
    char *page = table->recent_page && table->recent_number == number
                     ? table->recent_page
                     : g_hash_table_lookup(table->pages, GSIZE_TO_POINTER(number));
    if (!page) {
        page = g_malloc0_n(last_index + 1, table->row_bytes);
        g_hash_table_insert(table->pages, GSIZE_TO_POINTER(number), page);
        if (table->unpack_page)
            table->unpack_page(stacks, number, page, error);
        sqlite3_bind_int64(table->query, 1, (int64_t)((uint64_t)id & ~last_index));
        sqlite3_bind_int64(table->query, 2, (int64_t)((uint64_t)id | last_index));
        while (mp_sql_next(table->query, error)) {
            uint64_t index = (uint64_t)sqlite3_column_int64(table->query, 0) & last_index;
            table->read_row(stacks, table->query, page + index * table->row_bytes);
        }
        sqlite3_reset(table->query);
    }
    table->recent_number = number;
    table->recent_page = page;
    return page + ((uint64_t)id & last_index) * table->row_bytes;
}

static void number_frame(mp_stacks *stacks, struct mp_stack_frame *frame)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->function_numbers, frame->function));
    if (number == 0) {
        number = g_hash_table_size(stacks->function_numbers) + 1;
        g_hash_table_insert(stacks->function_numbers, (void *)frame->function, GUINT_TO_POINTER(number));
    }
    frame->function_number = number - 1;
    frame->number = stacks->frame_count++;
}

/* In a stripped program, what calls the C library's start has no name. */
static bool starts_up(const struct mp_stack_frame *frame, const struct mp_stack *callers)
{
    return frame->is_start_up && (!callers || callers->is_start_up ||
                                  (callers->length == 1 && frame->named && !callers->frame->named));
}

static const struct mp_stack *push(mp_stacks *stacks, const struct mp_stack_frame *frame,
                                   const struct mp_stack *callers)
{
    if (callers && callers->length == MAX_FRAMES)
        callers = stacks->cut;
    /* What lies beyond main is the same everywhere, so nothing is missing. */
    if (callers && callers == stacks->cut &&
        (g_str_equal(frame->function, "main") || (frame->is_start_up && frame->named)))
        callers = NULL;
    uint32_t number = stacks->stack_count++;
    if (number % STACKS_PER_ARRAY == 0)
        g_ptr_array_add(stacks->stack_arrays, g_new(struct mp_stack, STACKS_PER_ARRAY));
    struct mp_stack *array = stacks->stack_arrays->pdata[number / STACKS_PER_ARRAY];
    struct mp_stack *stack = &array[number % STACKS_PER_ARRAY];
    *stack = (struct mp_stack){frame,
                               callers,
                               number,
                               callers ? callers->length + 1 : 1,
                               callers ? callers->is_cut : frame == &stacks->cut_frame,
                               starts_up(frame, callers)};
    return stack;
}

static const struct mp_stack *make_stand_in(mp_stacks *stacks, struct mp_stack_frame *frame, const char *text)
{
    const char *none = g_string_chunk_insert_const(stacks->strings, "");
    *frame = (struct mp_stack_frame){
        .function = text, .symbol = text, .file = none, .module_path = none, .named = true};
    number_frame(stacks, frame);
    return push(stacks, frame, NULL);
}

static mp_stacks *new_stacks(sqlite3 *db, GError **error)
{
    mp_stacks *stacks = g_new0(mp_stacks, 1);
    stacks->db = db;
    stacks->site_query =
        mp_sql_prepare(db, error, "SELECT id, locations FROM stack_rows WHERE id >= ? ORDER BY id");
    stacks->current_id = INT64_MAX;
    stacks->location_query = mp_sql_prepare(
        db, error,
        "SELECT l.module_id, l.address, l.function, l.file, m.path, l.symbol, l.line, l.inlined, l.wrapper,"
        " l.named FROM locations l LEFT JOIN modules m ON m.id = l.module_id WHERE l.id = ?");
    open_nodes(stacks, error);
    stacks->addresses = open_table(db, "SELECT id, first_location_id, last_location_id FROM code_addresses",
                                   sizeof(struct address), read_address, error);
    stacks->accounts = open_table(db, "SELECT id, callers_id, entry_point FROM accounts",
                                  sizeof(struct mp_account_stack), read_account, error);
    stacks->locations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    stacks->function_numbers = g_hash_table_new(NULL, NULL);
    stacks->site_stacks = g_hash_table_new(NULL, NULL);
    stacks->strings = g_string_chunk_new(1 << 16);
    stacks->frames = g_ptr_array_new();
    stacks->pending_nodes = g_ptr_array_new();
    stacks->address_frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    stacks->stack_arrays = g_ptr_array_new_with_free_func(g_free);
    stacks->site_depth = mp_sql_integer(db, error, "SELECT depth FROM capture_info");
    stacks->cut = make_stand_in(stacks, &stacks->cut_frame, "[callers not recorded]");
    stacks->missing = make_stand_in(stacks, &stacks->missing_frame, "[no stack]");
    return stacks;
}

mp_stacks *mp_stacks_open(sqlite3 *db, GError **error)
{
    G_LOCK(open_stacks);
    if (!open_stacks)
        open_stacks = g_hash_table_new(NULL, NULL);
    mp_stacks *stacks = g_hash_table_lookup(open_stacks, db);
    G_UNLOCK(open_stacks);
    if (!stacks) {
        stacks = new_stacks(db, error);
        G_LOCK(open_stacks);
        g_hash_table_insert(open_stacks, db, stacks);
        G_UNLOCK(open_stacks);
    }
    stacks->users++;
    if (*error)
        g_clear_pointer(&stacks, mp_stacks_free);
    return stacks;
}

void mp_stacks_free(mp_stacks *stacks)
{
    if (!stacks || --stacks->users > 0)
        return;
    G_LOCK(open_stacks);
    g_hash_table_remove(open_stacks, stacks->db);
    G_UNLOCK(open_stacks);
    sqlite3_finalize(stacks->site_query);
    sqlite3_finalize(stacks->location_query);
    struct paged_table *tables[] = {&stacks->nodes, &stacks->addresses, &stacks->accounts};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        sqlite3_finalize(tables[i]->query);
        g_hash_table_unref(tables[i]->pages);
    }
    g_clear_pointer(&stacks->unpacker, mp_unpacker_free);
    g_hash_table_unref(stacks->locations);
    g_hash_table_unref(stacks->function_numbers);
    g_hash_table_unref(stacks->site_stacks);
    g_string_chunk_free(stacks->strings);
    g_ptr_array_unref(stacks->frames);
    g_ptr_array_unref(stacks->pending_nodes);
    g_ptr_array_unref(stacks->address_frames);
    g_ptr_array_unref(stacks->stack_arrays);
    g_free(stacks);
}

/* NULL if the capture lacks it. */
static struct mp_stack_frame *find_location(mp_stacks *stacks, int64_t id, GError **error)
{
    struct mp_stack_frame *frame = g_hash_table_lookup(stacks->locations, GSIZE_TO_POINTER(id));
    if (frame)
        return frame;
    mp_statement *query = stacks->location_query;
    sqlite3_bind_int64(query, 1, id);
    if (mp_sql_next(query, error)) {
        frame = g_new(struct mp_stack_frame, 1);
        *frame = (struct mp_stack_frame){
            .location_id = id,
            .module_id = sqlite3_column_int64(query, 0),
            .address = (uint64_t)sqlite3_column_int64(query, 1),
            .function = keep_text(stacks, query, 2),
            .file = keep_text(stacks, query, 3),
            .module_path = keep_text(stacks, query, 4),
            .symbol = keep_text(stacks, query, 5),
            .line = sqlite3_column_int(query, 6),
            .inlined = sqlite3_column_int(query, 7),
            .wrapper = sqlite3_column_int(query, 8),
            .named = sqlite3_column_int(query, 9),
        };
        if (!*frame->symbol)
            frame->symbol = frame->function;
        mp_frame_find_origin(frame);
        number_frame(stacks, frame);
        g_hash_table_insert(stacks->locations, GSIZE_TO_POINTER(id), frame);
    }
    sqlite3_reset(query);
    return frame;
}

/* Sites are often asked for in order, and stepping to a near row costs less than a search. */
static const char *find_location_ids(mp_stacks *stacks, int64_t stack_id, GError **error)
{
    mp_statement *query = stacks->site_query;
    if (stacks->current_id > stack_id || (uint64_t)stack_id - (uint64_t)stacks->current_id > MOST_STEPS) {
        sqlite3_reset(query);
        sqlite3_bind_int64(query, 1, stack_id);
        stacks->current_id = INT64_MIN;
    }
    while (stacks->current_id < stack_id)
        stacks->current_id = mp_sql_next(query, error) ? sqlite3_column_int64(query, 0) : INT64_MAX;
    return stacks->current_id == stack_id ? mp_sql_text(query, 1) : "";
}

const GPtrArray *mp_stacks_frames(mp_stacks *stacks, int64_t stack_id, GError **error)
{
    g_ptr_array_set_size(stacks->frames, 0);
    const char *ids = find_location_ids(stacks, stack_id, error);
    for (int64_t id; stacks->frames->len < MAX_FRAMES && mp_next_id(&ids, &id);) {
        struct mp_stack_frame *frame = find_location(stacks, id, error);
        g_ptr_array_add(stacks->frames, frame ? frame : &stacks->missing_frame);
    }
    if (*error)
        g_ptr_array_set_size(stacks->frames, 0);
    return stacks->frames;
}

static const struct mp_stack *push_all(mp_stacks *stacks, const GPtrArray *frames,
                                       const struct mp_stack *callers)
{
    for (guint i = frames->len; i-- > 0;)
        callers = push(stacks, frames->pdata[i], callers);
    return callers;
}

/* A site with fewer frames than the recording's depth has all there were. */
static const struct mp_stack *stack_of_site(mp_stacks *stacks, int64_t stack_id, GError **error)
{
    const struct mp_stack *stack = g_hash_table_lookup(stacks->site_stacks, GSIZE_TO_POINTER(stack_id));
    if (stack)
        return stack;
    const GPtrArray *frames = mp_stacks_frames(stacks, stack_id, error);
    int64_t depth = 0;
    for (guint i = 0; i < frames->len; i++)
        depth += !((const struct mp_stack_frame *)frames->pdata[i])->inlined;
    stack = frames->len > 0 ? push_all(stacks, frames, depth < stacks->site_depth ? NULL : stacks->cut)
                            : stacks->missing;
    g_hash_table_insert(stacks->site_stacks, GSIZE_TO_POINTER(stack_id), (void *)stack);
    return stack;
}

/* Never empty. */
static const GPtrArray *frames_at_address(mp_stacks *stacks, int64_t address_id, GError **error)
{
    struct address *address = find_row(stacks, &stacks->addresses, address_id, error);
    if (address->frames)
        return address->frames;
    address->frames = g_ptr_array_sized_new(1);
    g_ptr_array_add(stacks->address_frames, address->frames);
    for (int64_t id = address->first_location_id; address->frames->len < MAX_FRAMES; id++) {
        struct mp_stack_frame *frame = find_location(stacks, id, error);
        g_ptr_array_add(address->frames, frame ? frame : &stacks->missing_frame);
        if (!frame || id >= address->last_location_id)
            break;
    }
    return address->frames;
}

const struct mp_stack *mp_stacks_whole(mp_stacks *stacks, int64_t callers_id, int64_t stack_id,
                                       GError **error)
{
    if (callers_id <= 0)
        return stack_of_site(stacks, callers_id < 0 ? (int64_t) - (uint64_t)callers_id : stack_id, error);
    /* Outwards to the first node that has its stack already, and then back. */
    GPtrArray *pending = stacks->pending_nodes;
    const struct mp_stack *stack = NULL;
    for (int64_t id = callers_id; !stack;) {
        struct node *node = find_row(stacks, &stacks->nodes, id, error);
        if ((stack = node->stack))
            break;
        g_ptr_array_add(pending, node);
        if (node->is_outermost)
            break;
        if (node->parent_id <= 0 || node->parent_id >= id)
            stack = stacks->cut;
        id = node->parent_id;
    }
    while (pending->len > 0) {
        struct node *node = g_ptr_array_steal_index_fast(pending, pending->len - 1);
        stack = node->stack = push_all(stacks, frames_at_address(stacks, node->address_id, error), stack);
    }
    return stack;
}

const struct mp_stack *mp_stack_after_wrappers(const struct mp_stack *stack)
{
    struct mp_site_start start = {0};
    for (const struct mp_stack *rest = stack; rest && rest->frame->location_id; rest = rest->callers) {
        const struct mp_stack_frame *frame = rest->frame;
        if (!mp_site_start_next(&start, (struct mp_location_role){frame->module_id, frame->wrapper,
                                                                  frame->named, frame->inlined}))
            break;
    }
    for (uint32_t i = 0; stack && i < start.skipped; i++)
        stack = stack->callers;
    return stack;
}

void mp_stacks_limit_depth(mp_stacks *stacks, int depth)
{
    stacks->shown_depth = depth;
}

static const struct mp_stack *copy_innermost(mp_stacks *stacks, const struct mp_stack *stack, int depth)
{
    if (!stack || depth == 0)
        return NULL;
    return push(stacks, stack->frame, copy_innermost(stacks, stack->callers, depth - !stack->frame->inlined));
}

const struct mp_stack *mp_stacks_shown(mp_stacks *stacks, int64_t callers_id, int64_t stack_id,
                                       GError **error)
{
    const struct mp_stack *stack =
        mp_stack_after_wrappers(mp_stacks_whole(stacks, callers_id, stack_id, error));
    return stacks->shown_depth > 0 ? copy_innermost(stacks, stack, stacks->shown_depth) : stack;
}

struct mp_account_stack mp_stacks_of_account(mp_stacks *stacks, int64_t account_id, GError **error)
{
    const struct mp_account_stack *account = find_row(stacks, &stacks->accounts, account_id, error);
    return account->entry_point ? *account : (struct mp_account_stack){0, ""};
}
