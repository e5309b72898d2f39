#include "query/analysis/stack_keys.h"

#include "core/symbols/names.h"
#include "query/analysis/regroup.h"
#include "query/analysis/stacks.h"

struct callers_key {
    uint64_t hash;
    const char *innermost; /* NULL until it is known */
};

struct side {
    mp_stacks *stacks;
    GHashTable *build_ids; /* of modules, by path */
    GArray *names;         /* lasting names, by a frame's number */
    GArray *callers_keys;  /* by the number of a struct mp_stack */
};

struct mp_stack_keys {
    struct side sides[MP_SIDES];
    GHashTable *build_sides; /* for each build id, a bit for each side that has it */
    GStringChunk *strings;
    GRegex *library_version, *lambda_details;
    int64_t depth;
    bool lacks_build_ids;
};

static void read_side(mp_stack_keys *keys, enum mp_side side, sqlite3 *db, GError **error)
{
    struct side *own = &keys->sides[side];
    own->stacks = mp_stacks_open(db, error);
    own->build_ids = g_hash_table_new(g_str_hash, g_str_equal);
    own->names = g_array_new(FALSE, TRUE, sizeof(char *));
    own->callers_keys = g_array_new(FALSE, TRUE, sizeof(struct callers_key));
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

mp_stack_keys *mp_stack_keys_new(sqlite3 *const dbs[MP_SIDES], int64_t depth, GError **error)
{
    mp_stack_keys *keys = g_new0(mp_stack_keys, 1);
    keys->depth = depth > 0 ? depth : INT64_MAX;
    keys->build_sides = g_hash_table_new(NULL, NULL);
    keys->strings = g_string_chunk_new(1 << 16);
    keys->library_version = g_regex_new("(-[0-9.]+)?\\.so(\\.[0-9]+)*$", G_REGEX_RAW, 0, NULL);
    /*
     * Lambdas are numbered in the order of the source, as in f(int)::{lambda(int)#2} or $_2, unless inlined.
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
        g_array_unref(keys->sides[side].names);
        g_array_unref(keys->sides[side].callers_keys);
    }
    g_hash_table_unref(keys->build_sides);
    g_string_chunk_free(keys->strings);
    g_regex_unref(keys->library_version);
    g_regex_unref(keys->lambda_details);
    g_free(keys);
}

/* An offset means something only within one build. Otherwise all of a module's nameless code is one. */
static char *name_for_offset(const mp_stack_keys *keys, enum mp_side side, const char *module_path,
                             uint64_t offset)
{
    const char *build_id = g_hash_table_lookup(keys->sides[side].build_ids, module_path);
    if (GPOINTER_TO_UINT(g_hash_table_lookup(keys->build_sides, build_id)) == (1U << MP_SIDES) - 1)
        return g_strdup_printf("%s+%" G_GINT64_MODIFIER "x", build_id, offset);
    g_autofree char *module = g_path_get_basename(module_path);
    if (g_regex_match(keys->library_version, module, 0, NULL))
        return g_regex_replace_literal(keys->library_version, module, -1, 0, ".so", 0, NULL);
    return g_strdup(*module_path ? "[program]" : "[no file]");
}

static char *make_lasting_name(const mp_stack_keys *keys, enum mp_side side,
                               const struct mp_stack_frame *frame)
{
    if (!frame->named)
        return name_for_offset(keys, side, frame->module_path, frame->address);
    g_autofree char *plain = mp_name_plain(frame->function);
    if (!strpbrk(plain, "#$(") && !strstr(plain, "lambda"))
        return g_steal_pointer(&plain);
    return g_regex_replace_literal(keys->lambda_details, plain, -1, 0, "", 0, NULL);
}

static char *lasting_name(mp_stack_keys *keys, enum mp_side side, const struct mp_stack_frame *frame)
{
    char **name = &MP_SLOT(keys->sides[side].names, char *, frame->number);
    if (!*name) {
        g_autofree char *made = make_lasting_name(keys, side, frame);
        *name = g_string_chunk_insert_const(keys->strings, made ? made : frame->function);
    }
    return *name;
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

static struct callers_key key_of_stack(mp_stack_keys *keys, enum mp_side side, const struct mp_stack *stack)
{
    if (!stack)
        return (struct callers_key){0};
    GArray *known = keys->sides[side].callers_keys;
    struct callers_key key = MP_SLOT(known, struct callers_key, stack->number);
    if (key.innermost)
        return key;
    key = key_of_stack(keys, side, mp_stack_next(stack));
    const char *name = lasting_name(keys, side, stack->frame);
    if (!key.innermost || !(stack->frame->is_standard || name == key.innermost)) {
        uint64_t mixed = (key.hash ^ (uintptr_t)name) * UINT64_C(0x9e3779b97f4a7c15);
        key = (struct callers_key){mixed ^ mixed >> 32, name};
    }
    return g_array_index(known, struct callers_key, stack->number) = key;
}

uint64_t mp_callers_key(mp_stack_keys *keys, enum mp_side side, int64_t callers_id, GError **error)
{
    return key_of_stack(keys, side, mp_stacks_shown(keys->sides[side].stacks, callers_id, 0, error)).hash;
}

GPtrArray *mp_callers_names(mp_stack_keys *keys, enum mp_side side, int64_t callers_id, GError **error)
{
    GPtrArray *names = g_ptr_array_new();
    for (const struct mp_stack *stack = mp_stacks_shown(keys->sides[side].stacks, callers_id, 0, error);
         stack; stack = mp_stack_next(stack)) {
        const char *name = key_of_stack(keys, side, stack).innermost;
        if (names->len == 0 || names->pdata[names->len - 1] != name)
            g_ptr_array_add(names, (void *)name);
    }
    return names;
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

mp_stack_keys *mp_stack_keys_of_one(sqlite3 *db, GError **error)
{
    mp_stack_keys *keys = mp_stack_keys_new((sqlite3 *const[]){db, db}, 3, error);
    /* The other build may be any, so no offset counts. */
    g_hash_table_remove_all(keys->build_sides);
    return keys;
}

char *mp_stack_fleet_key(mp_stack_keys *keys, int64_t stack_id, GError **error)
{
    g_autoptr(GBytes) key = mp_stack_key(keys, MP_OLD, "", stack_id, error);
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
    size_t size_bytes;
    const char *const *names = g_bytes_get_data(key, &size_bytes);
    for (size_t i = 1; i < size_bytes / sizeof *names; i++)
        g_checksum_update(hash, (const guchar *)names[i], (gssize)strlen(names[i]) + 1);
    return g_strndup(g_checksum_get_string(hash), 16);
}
