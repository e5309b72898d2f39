#include "query/analysis/stack_keys.h"

#include "core/symbols/names.h"
#include "query/analysis/regroup.h"
#include "query/analysis/stacks.h"

struct side {
    mp_stacks *stacks;
    GHashTable *build_ids; /* of modules, by path */
    GHashTable *names;     /* from the functions of frames to their lasting names */
    GArray *callers_keys;  /* by the number of a struct mp_stack */
};

struct mp_stack_keys {
    struct side sides[MP_SIDES];
    GHashTable *build_sides;  /* for each build id, a bit for each side that has it */
    GHashTable *callers_keys; /* a set */
    GStringChunk *strings;
    GRegex *no_symbol, *library_version, *lambda_details;
    int64_t depth;
    bool lacks_build_ids;
};

static void read_side(mp_stack_keys *keys, enum mp_side side, sqlite3 *db, GError **error)
{
    struct side *own = &keys->sides[side];
    own->stacks = mp_stacks_open(db, error);
    own->build_ids = g_hash_table_new(g_str_hash, g_str_equal);
    own->names = g_hash_table_new(NULL, NULL);
    own->callers_keys = g_array_new(FALSE, TRUE, sizeof(struct mp_callers_key *));
    g_autoptr(mp_statement) modules =
        mp_sql_prepare(db, error, "SELECT path, build_id FROM modules WHERE build_id <> ''");
    while (mp_sql_next(modules, error)) {
        char *path = g_string_chunk_insert_const(keys->strings, mp_sql_text(modules, 0));
        char *build_id = g_string_chunk_insert_const(keys->strings, mp_sql_text(modules, 1));
        guint sides = GPOINTER_TO_UINT(g_hash_table_lookup(keys->build_sides, build_id));
        g_hash_table_insert(own->build_ids, path, build_id);
        g_hash_table_insert(keys->build_sides, build_id, GUINT_TO_POINTER(sides | 1U << side));
    }
    keys->lacks_build_ids |=
        mp_sql_integer(db, error, "SELECT count(*) FROM modules WHERE ifnull(build_id, '') = ''") > 0;
    /* Inlined calls use up no depth, so only this many functions are sure to be there in every build. */
    int64_t depth = mp_site_depth(db, error);
    if (depth > 0)
        keys->depth = MIN(keys->depth, depth);
}

static guint hash_callers_key(const void *data)
{
    const struct mp_callers_key *key = data;
    return g_direct_hash(key->callers) + g_direct_hash(key->name) * 2654435761U;
}

static gboolean same_callers_key(const void *left, const void *right)
{
    const struct mp_callers_key *a = left, *b = right;
    return a->name == b->name && a->callers == b->callers;
}

mp_stack_keys *mp_stack_keys_new(sqlite3 *const dbs[MP_SIDES], int64_t depth, GError **error)
{
    mp_stack_keys *keys = g_new0(mp_stack_keys, 1);
    keys->depth = depth > 0 ? depth : INT64_MAX;
    keys->build_sides = g_hash_table_new(NULL, NULL);
    keys->callers_keys = g_hash_table_new_full(hash_callers_key, same_callers_key, g_free, NULL);
    keys->strings = g_string_chunk_new(1 << 16);
    keys->no_symbol = g_regex_new("(?:^|\\+)(0x[0-9a-f]+)$", G_REGEX_RAW, 0, NULL);
    keys->library_version = g_regex_new("(-[0-9.]+)?\\.so(\\.[0-9]+)*$", G_REGEX_RAW, 0, NULL);
    /* Lambdas are numbered in the order of the source, as in f(int)::{lambda(int)#2} or $_2, unless inlined.
     */
    keys->lambda_details = g_regex_new("#[0-9]+|(?<=\\$_|lambda)[0-9]+|(\\((?:[^()]++|(?1))*\\))( const)?",
                                       G_REGEX_RAW, 0, NULL);
    for (int side = 0; side < MP_SIDES; side++)
        read_side(keys, side, dbs[side], error);
    return keys;
}

void mp_stack_keys_free(mp_stack_keys *keys)
{
    for (int side = 0; side < MP_SIDES; side++) {
        mp_stacks_free(keys->sides[side].stacks);
        g_hash_table_unref(keys->sides[side].build_ids);
        g_hash_table_unref(keys->sides[side].names);
        g_array_unref(keys->sides[side].callers_keys);
    }
    g_hash_table_unref(keys->callers_keys);
    g_hash_table_unref(keys->build_sides);
    g_string_chunk_free(keys->strings);
    g_regex_unref(keys->no_symbol);
    g_regex_unref(keys->library_version);
    g_regex_unref(keys->lambda_details);
    g_free(keys);
}

/* An offset means something only within one build. Otherwise all of a module's nameless code is one. */
static char *name_for_offset(const mp_stack_keys *keys, enum mp_side side, const char *module_path,
                             const char *offset)
{
    const char *build_id = g_hash_table_lookup(keys->sides[side].build_ids, module_path);
    if (GPOINTER_TO_UINT(g_hash_table_lookup(keys->build_sides, build_id)) == (1U << MP_SIDES) - 1)
        return g_strconcat(build_id, "+", offset, NULL);
    g_autofree char *module = g_path_get_basename(module_path);
    if (g_regex_match(keys->library_version, module, 0, NULL))
        return g_regex_replace_literal(keys->library_version, module, -1, 0, ".so", 0, NULL);
    return g_strdup(*module_path ? "[program]" : "[no file]");
}

static char *make_lasting_name(const mp_stack_keys *keys, enum mp_side side,
                               const struct mp_stack_frame *frame)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!frame->named && g_regex_match(keys->no_symbol, frame->function, 0, &match)) {
        g_autofree char *offset = g_match_info_fetch(match, 1);
        return name_for_offset(keys, side, frame->module_path, offset);
    }
    g_autofree char *plain = mp_name_plain(frame->function);
    if (!strpbrk(plain, "#$(") && !strstr(plain, "lambda"))
        return g_steal_pointer(&plain);
    return g_regex_replace_literal(keys->lambda_details, plain, -1, 0, "", 0, NULL);
}

static char *lasting_name(mp_stack_keys *keys, enum mp_side side, const struct mp_stack_frame *frame)
{
    char *name = g_hash_table_lookup(keys->sides[side].names, frame->function);
    if (!name) {
        g_autofree char *made = make_lasting_name(keys, side, frame);
        name = g_string_chunk_insert_const(keys->strings, made ? made : frame->function);
        g_hash_table_insert(keys->sides[side].names, (void *)frame->function, name);
    }
    return name;
}

GBytes *mp_stack_key(mp_stack_keys *keys, enum mp_side side, const char *pool, int64_t stack_id,
                     GError **error)
{
    const GPtrArray *frames = mp_stacks_frames(keys->sides[side].stacks, stack_id, error);
    char **names = g_new(char *, frames->len + 1);
    size_t count = 0;
    names[count++] = g_string_chunk_insert_const(keys->strings, pool);
    for (guint i = 0; i < frames->len && i < keys->depth; i++) {
        names[count++] = lasting_name(keys, side, frames->pdata[i]);
        /* What calls main differs from one C library to the next. */
        if (g_str_equal(names[count - 1], "main"))
            break;
    }
    return g_bytes_new_take(names, count * sizeof *names);
}

static const struct mp_callers_key *key_of_stack(mp_stack_keys *keys, enum mp_side side,
                                                 const struct mp_stack *stack)
{
    if (!stack)
        return NULL;
    GArray *known = keys->sides[side].callers_keys;
    const struct mp_callers_key *key = MP_SLOT(known, const struct mp_callers_key *, stack->number);
    if (key)
        return key;
    struct mp_callers_key wanted = {lasting_name(keys, side, stack->frame),
                                    key_of_stack(keys, side, mp_stack_next(stack))};
    if (wanted.callers && (stack->frame->is_standard || wanted.callers->name == wanted.name)) {
        key = wanted.callers;
    } else if (!(key = g_hash_table_lookup(keys->callers_keys, &wanted))) {
        key = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(keys->callers_keys, (void *)key);
    }
    return g_array_index(known, const struct mp_callers_key *, stack->number) = key;
}

const struct mp_callers_key *mp_callers_key(mp_stack_keys *keys, enum mp_side side, int64_t callers_id,
                                            GError **error)
{
    return key_of_stack(keys, side, mp_stacks_shown(keys->sides[side].stacks, callers_id, 0, error));
}

bool mp_stack_keys_have_same_code(const mp_stack_keys *keys)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, keys->build_sides);
    for (void *sides; g_hash_table_iter_next(&each, NULL, &sides);) {
        if (GPOINTER_TO_UINT(sides) != (1U << MP_SIDES) - 1)
            return false;
    }
    return !keys->lacks_build_ids;
}
