#include "query/analysis/path_tree.h"

#include <string.h>

#include "query/analysis/snapshot_blocks.h"
#include "query/text/names.h"

enum { LISTED_REPEATS = 3, LONGEST_PLAIN_CYCLE = 8 };

/* Besides the graph's names: the pointer has none, or there is no pointer, since a path begins here. */
#define NAME_MISSING UINT32_MAX
#define NAME_OF_CYCLE(is_long) (UINT32_MAX - 1 - (is_long))
#define NAME_OF_START(kind) (UINT32_MAX - 3 - (kind))

/* What blocks that are alike have in common. */
struct block_class {
    const char *type;
    const char *title; /* the type, or else the allocating function */
};

struct account_site {
    int64_t pool_id, stack_id;
    const struct block_class *untyped;
};

struct path_move {
    uint32_t from, name;
    const struct block_class *class;
    uint32_t to;
};

struct path_node {
    uint32_t parent; /* at the start of a path: the end of its cycle, or 0 */
    uint32_t name;
    const struct block_class *class;
    bool is_start;
    enum mp_leak_kind kind; /* at a start */
    struct mp_path_link link;
    const char *repeats[LISTED_REPEATS + 1];
};

struct mp_path_tree {
    const mp_stored_graph *graph;
    const mp_root_search *search;
    GStringChunk *text;
    GError **error;
    mp_statement *site_query, *type_query;
    GHashTable *sites;           /* struct account_site, by account id */
    GHashTable *types, *untyped; /* struct block_class, by type id and by function */
    GHashTable *moves;           /* a set of struct path_move */
    GArray *nodes;               /* struct path_node */
    GArray *pending;             /* of visits; only for mp_path_tree_add */
    uint32_t *visit_nodes;       /* 0 until a path has led through the visit */
};

static guint hash_move(const void *key)
{
    const struct path_move *move = key;
    return (move->from * 1000003 + move->name) * 1000003 + (guint)((uintptr_t)move->class >> 4);
}

static gboolean is_same_move(const void *left, const void *right)
{
    const struct path_move *a = left, *b = right;
    return a->from == b->from && a->name == b->name && a->class == b->class;
}

mp_path_tree *mp_path_tree_new(sqlite3 *db, int64_t snapshot_id, const mp_stored_graph *graph,
                               const mp_root_search *search, GStringChunk *text, GError **error)
{
    mp_path_tree *tree = g_new(mp_path_tree, 1);
    *tree = (mp_path_tree){
        .graph = graph,
        .search = search,
        .text = text,
        .error = error,
        .site_query =
            mp_sql_prepare(db, error,
                           "SELECT pool_id, stack_id, function FROM accounts a JOIN site_totals s"
                           " ON s.id = site_id LEFT JOIN stacks k ON k.id = stack_id WHERE a.id = ?"),
        .type_query =
            mp_sql_prepare(db, error, "SELECT type FROM type_totals WHERE snapshot_id = %lld AND id = ?",
                           (long long)snapshot_id),
        .sites = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .types = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .untyped = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .moves = g_hash_table_new_full(hash_move, is_same_move, g_free, NULL),
        .nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct path_node)), 1),
        .pending = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .visit_nodes = g_new0(uint32_t, search->visit_count),
    };
    return tree;
}

void mp_path_tree_free(mp_path_tree *tree)
{
    sqlite3_finalize(tree->site_query);
    sqlite3_finalize(tree->type_query);
    GHashTable *tables[] = {tree->sites, tree->types, tree->untyped, tree->moves};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_array_unref(tree->nodes);
    g_array_unref(tree->pending);
    g_free(tree->visit_nodes);
    g_free(tree);
}

static const char *keep_text(const mp_path_tree *tree, char *text)
{
    g_autofree char *owned = text;
    return g_string_chunk_insert_const(tree->text, owned);
}

static bool look_up(const mp_path_tree *tree, mp_statement *query, uint32_t id)
{
    sqlite3_reset(query);
    sqlite3_bind_int64(query, 1, id);
    return mp_sql_next(query, tree->error);
}

static const struct account_site *site_of(const mp_path_tree *tree, uint32_t block)
{
    uint32_t account_id = tree->graph->account_ids[block];
    struct account_site *site = g_hash_table_lookup(tree->sites, GUINT_TO_POINTER(account_id));
    if (site)
        return site;
    g_hash_table_insert(tree->sites, GUINT_TO_POINTER(account_id), site = g_new0(struct account_site, 1));
    bool is_known = look_up(tree, tree->site_query, account_id);
    site->pool_id = is_known ? sqlite3_column_int64(tree->site_query, 0) : 0;
    site->stack_id = is_known ? sqlite3_column_int64(tree->site_query, 1) : 0;
    const char *function = keep_text(tree, mp_plain_name(is_known ? mp_sql_text(tree->site_query, 2) : ""));
    struct block_class *class = g_hash_table_lookup(tree->untyped, function);
    if (!class) {
        g_hash_table_insert(tree->untyped, (void *)function, class = g_new(struct block_class, 1));
        *class = (struct block_class){NULL, *function ? function : "?"};
    }
    site->untyped = class;
    return site;
}

static const struct block_class *class_of(const mp_path_tree *tree, uint32_t block)
{
    uint32_t type_id = tree->graph->type_ids[block];
    if (type_id == 0)
        return site_of(tree, block)->untyped;
    struct block_class *class = g_hash_table_lookup(tree->types, GUINT_TO_POINTER(type_id));
    if (!class) {
        g_hash_table_insert(tree->types, GUINT_TO_POINTER(type_id), class = g_new(struct block_class, 1));
        const char *type = look_up(tree, tree->type_query, type_id) ? mp_sql_text(tree->type_query, 0) : "?";
        GString *title = g_string_new(NULL);
        mp_append_short_name(title, type);
        *class = (struct block_class){keep_text(tree, g_strdup(type)),
                                      keep_text(tree, g_string_free(title, FALSE))};
    }
    return class;
}

static struct path_node *node_at(const mp_path_tree *tree, uint32_t node)
{
    return &g_array_index(tree->nodes, struct path_node, node);
}

static const char *pointer_text(const mp_path_tree *tree, struct path_move move)
{
    if (move.name < tree->graph->name_count)
        return keep_text(tree, g_strdup(tree->graph->names[move.name]));
    return keep_text(tree,
                     g_strconcat(move.name == NAME_MISSING ? "->{" : "{", move.class->title, "}", NULL));
}

static uint32_t remember(const mp_path_tree *tree, struct path_move move, uint32_t to)
{
    move.to = to;
    g_hash_table_add(tree->moves, g_memdup2(&move, sizeof move));
    return to;
}

static uint32_t known_move(const mp_path_tree *tree, struct path_move move)
{
    const struct path_move *known = g_hash_table_lookup(tree->moves, &move);
    return known ? known->to : 0;
}

/* The move without any folding. A node that is made for it takes after `visit`. */
static uint32_t child_for(const mp_path_tree *tree, struct path_move move, const struct mp_block_visit *visit,
                          bool is_start)
{
    uint32_t known = known_move(tree, move);
    if (known)
        return known;
    const struct account_site *site = site_of(tree, visit->block);
    struct path_node node = {
        .parent = move.from,
        .name = move.name,
        .class = move.class,
        .is_start = is_start,
        .kind =
            visit->root == MP_NO_ROOT ? mp_graph_verdict(tree->graph, visit->block).kind : MP_LEAK_REACHABLE,
        .link = {.pointer = pointer_text(tree, move),
                 .offset = move.name == NAME_MISSING ? (int64_t)tree->graph->offsets[visit->edge] : -1,
                 .type = move.class->type,
                 .pool_id = site->pool_id,
                 .stack_id = site->stack_id},
    };
    return remember(tree, move, g_array_append_val(tree->nodes, node)->len - 1);
}

/* Notes that `move` leads back to the node `to`, which is its origin or an ancestor of that. */
static uint32_t add_repeat(const mp_path_tree *tree, struct path_move move, uint32_t to)
{
    GString *loop = g_string_new(pointer_text(tree, move));
    for (uint32_t node = move.from; node != to; node = node_at(tree, node)->parent)
        g_string_prepend(loop, node_at(tree, node)->link.pointer);
    const char *text = keep_text(tree, g_string_free(loop, FALSE));
    const char **repeats = node_at(tree, to)->repeats;
    int i = 0;
    while (i < LISTED_REPEATS && repeats[i] && repeats[i] != text)
        i++;
    repeats[i] = i < LISTED_REPEATS ? text : "…";
    return remember(tree, move, to);
}

/* A step may come twice, as in a map of maps. A third time it leads back to the second. */
static uint32_t find_loop(const mp_path_tree *tree, struct path_move move)
{
    if (node_at(tree, move.from)->class == move.class)
        return move.from;
    uint32_t second = 0;
    for (uint32_t node = move.from; !node_at(tree, node)->is_start; node = node_at(tree, node)->parent) {
        if (node_at(tree, node)->name != move.name || node_at(tree, node)->class != move.class)
            continue;
        if (second)
            return second;
        second = node;
    }
    return 0;
}

enum path_folding { FOLD_NOTHING, FOLD_LOOPS, FOLD_CONTAINERS_TOO };

static uint32_t take_step(const mp_path_tree *tree, uint32_t from, const struct mp_block_visit *visit,
                          enum path_folding folding)
{
    uint32_t name = mp_graph_label_name(tree->graph->labels[visit->edge]);
    const char *text = tree->graph->names[name];
    struct path_move move = {from, name, class_of(tree, visit->block), 0};
    const struct path_node *origin = node_at(tree, from);
    /* A container's own link leads on within the same step, unless that is named after its first block. */
    if (!*text && folding == FOLD_CONTAINERS_TOO && origin->class == move.class)
        return from;
    if (!*text && folding == FOLD_CONTAINERS_TOO && origin->name < tree->graph->name_count)
        return child_for(tree, (struct path_move){origin->parent, origin->name, move.class, 0}, visit,
                         origin->is_start);
    if (!*text || strcmp(text, "?") == 0)
        move.name = NAME_MISSING;
    uint32_t to = known_move(tree, move);
    if (!to) {
        uint32_t loop = folding == FOLD_NOTHING ? 0 : find_loop(tree, move);
        to = loop ? add_repeat(tree, move, loop) : child_for(tree, move, visit, false);
    }
    struct path_node *node = node_at(tree, to);
    if (node->parent == from && node->link.offset != (int64_t)tree->graph->offsets[visit->edge])
        node->link.offset = -1;
    return to;
}

/* The visits from `last` backwards, up to the path's start. With `stops_early`, only those without a node. */
static void list_visits(const mp_path_tree *tree, uint32_t last, bool stops_early, GArray *visits)
{
    for (uint32_t visit = last; visit && !(stops_early && tree->visit_nodes[visit]);
         visit = tree->search->visits[visit].from)
        g_array_append_val(visits, visit);
}

static uint32_t add_cycle(const mp_path_tree *tree, uint32_t start)
{
    const struct mp_block_visit *all = tree->search->visits;
    uint32_t end = GPOINTER_TO_UINT(g_hash_table_lookup(tree->search->cycle_ends, GUINT_TO_POINTER(start)));
    if (!end)
        return 0;
    g_autoptr(GArray) visits = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    list_visits(tree, end, false, visits);
    bool is_long = visits->len - 1 > LONGEST_PLAIN_CYCLE;
    /* Long cycles have a start of their own, so that their loops do not show in the short ones. */
    struct path_move first = {0, NAME_OF_CYCLE(is_long), class_of(tree, all[start].block), 0};
    uint32_t node = child_for(tree, first, &all[start], true);
    for (guint i = visits->len - 1; i-- > 0;)
        node = take_step(tree, node, &all[g_array_index(visits, uint32_t, i)],
                         is_long ? FOLD_LOOPS : FOLD_NOTHING);
    return node;
}

static uint32_t add_start(const mp_path_tree *tree, uint32_t start)
{
    const struct mp_block_visit *visit = &tree->search->visits[start];
    struct path_move move = {0, visit->root, class_of(tree, visit->block), 0};
    if (visit->root == MP_NO_ROOT) {
        move.from = add_cycle(tree, start);
        move.name = NAME_OF_START(mp_graph_verdict(tree->graph, visit->block).kind);
    }
    return child_for(tree, move, visit, true);
}

uint32_t mp_path_tree_add(mp_path_tree *tree, uint32_t last)
{
    list_visits(tree, last, true, g_array_set_size(tree->pending, 0));
    for (guint i = tree->pending->len; i-- > 0;) {
        uint32_t number = g_array_index(tree->pending, uint32_t, i);
        const struct mp_block_visit *visit = &tree->search->visits[number];
        tree->visit_nodes[number] =
            visit->from ? take_step(tree, tree->visit_nodes[visit->from], visit, FOLD_CONTAINERS_TOO)
                        : add_start(tree, number);
    }
    return tree->visit_nodes[last];
}

static const char *repeats_text(const mp_path_tree *tree, const struct path_node *node)
{
    if (!node->repeats[0])
        return "";
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(node->repeats) && node->repeats[i]; i++)
        g_string_append(g_string_append_c(text, i == 0 ? '(' : '|'), node->repeats[i]);
    return keep_text(tree, g_string_free(g_string_append(text, ")*"), FALSE));
}

/* Returns the chain's first node. */
static const struct path_node *make_chain(const mp_path_tree *tree, uint32_t last,
                                          struct mp_pointer_chain *chain)
{
    guint count = 1;
    const struct path_node *first = node_at(tree, last);
    for (; !first->is_start; count++)
        first = node_at(tree, first->parent);
    chain->links = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(struct mp_path_link)), count);
    for (const struct path_node *node = node_at(tree, last); count-- > 0;
         node = node_at(tree, node->parent)) {
        struct mp_path_link *link = &g_array_index(chain->links, struct mp_path_link, count);
        *link = node->link;
        link->repeats = repeats_text(tree, node);
    }
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < chain->links->len; i++) {
        const struct mp_path_link *link = &g_array_index(chain->links, struct mp_path_link, i);
        g_string_append(g_string_append(text, link->pointer), link->repeats);
    }
    chain->text = g_string_free(text, FALSE);
    return first;
}

void mp_path_tree_describe(const mp_path_tree *tree, uint32_t node, struct mp_root_path *path)
{
    const struct path_node *first = make_chain(tree, node, &path->chain);
    path->kind = first->kind;
    if (first->parent)
        make_chain(tree, first->parent, &path->cycle);
}
