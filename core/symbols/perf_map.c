#include "core/symbols/perf_map.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

struct named_code {
    uint64_t start, end;
    const char *name;
};

struct mp_perf_map {
    GTree *code; /* disjoint struct named_code, each its own key */
    GStringChunk *names;
};

/* Ranges that overlap are equal, so a search finds one of those that overlap the key. */
static int compare_ranges(const void *left, const void *right, void *unused)
{
    (void)unused;
    const struct named_code *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

struct mp_perf_map *mp_perf_map_new(void)
{
    struct mp_perf_map *map = g_new(struct mp_perf_map, 1);
    map->code = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
    map->names = g_string_chunk_new(4096);
    return map;
}

void mp_perf_map_free(struct mp_perf_map *map)
{
    g_tree_unref(map->code);
    g_string_chunk_free(map->names);
    g_free(map);
}

static void insert(struct mp_perf_map *map, struct named_code code)
{
    if (code.start >= code.end)
        return;
    struct named_code *kept = g_memdup2(&code, sizeof code);
    g_tree_insert(map->code, kept, kept);
}

static void replace(struct mp_perf_map *map, struct named_code code)
{
    for (const struct named_code *found; (found = g_tree_lookup(map->code, &code));) {
        struct named_code old = *found;
        g_tree_remove(map->code, &old);
        insert(map, (struct named_code){old.start, code.start, old.name});
        insert(map, (struct named_code){code.end, old.end, old.name});
    }
    insert(map, code);
}

/* Reads a number and the blanks after it. */
static bool read_number(char **at, uint64_t *number)
{
    if (!g_ascii_isxdigit(**at))
        return false;
    *number = g_ascii_strtoull(*at, at, 16);
    size_t blanks = strspn(*at, " \t");
    *at += blanks;
    return blanks > 0;
}

static void add_line(struct mp_perf_map *map, const char *text, size_t length)
{
    g_autofree char *line = g_utf8_make_valid(text, (gssize)length);
    char *at = g_strstrip(line);
    uint64_t start, size;
    if (read_number(&at, &start) && read_number(&at, &size) && start + size > start)
        replace(map, (struct named_code){start, start + size, g_string_chunk_insert_const(map->names, at)});
}

size_t mp_perf_map_add(struct mp_perf_map *map, const char *text, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const char *newline = memchr(text + done, '\n', size - done);
        add_line(map, text + done, newline ? (size_t)(newline - text) - done : size - done);
        if (!newline)
            break;
        done = (size_t)(newline - text) + 1;
    }
    return done;
}

const char *mp_perf_map_find(const struct mp_perf_map *map, uint64_t address)
{
    const struct named_code *code =
        address < UINT64_MAX ? g_tree_lookup(map->code, &(struct named_code){address, address + 1, NULL})
                             : NULL;
    return code ? code->name : NULL;
}
