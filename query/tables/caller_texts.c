#include "query/tables/caller_texts.h"

#include <string.h>

#include "core/store/site_start.h"

enum { RECENT_TEXTS = 1024 };

static const char separator[] = " <- ";

/* The locations at one address, innermost first. */
struct address_text {
    GString *text; /* each one's, followed by the separator */
    GArray *locations;
};

struct location_text {
    struct mp_location_role role;
    size_t offset; /* in the address's text */
};

struct mp_caller_texts {
    struct mp_statements *statements;
    GHashTable *nodes;     /* to the parent's id, above the 32 bits of the address's */
    GHashTable *addresses; /* to an address_text */

    /* Keeping them all would take as much memory as all the frames of all the stacks. */
    struct {
        uint32_t callers_id;
        GString *text;
    } recent[RECENT_TEXTS];
};

static void free_address(void *data)
{
    struct address_text *address = data;
    g_string_free(address->text, true);
    g_array_unref(address->locations);
    g_free(address);
}

struct mp_caller_texts *mp_caller_texts_new(struct mp_statements *statements)
{
    struct mp_caller_texts *texts = g_new0(struct mp_caller_texts, 1);
    texts->statements = statements;
    texts->nodes = g_hash_table_new(NULL, NULL);
    texts->addresses = g_hash_table_new_full(NULL, NULL, NULL, free_address);
    return texts;
}

void mp_caller_texts_free(struct mp_caller_texts *texts)
{
    for (size_t i = 0; i < RECENT_TEXTS; i++) {
        if (texts->recent[i].text)
            g_string_free(texts->recent[i].text, true);
    }
    g_hash_table_destroy(texts->nodes);
    g_hash_table_destroy(texts->addresses);
    g_free(texts);
}

/* A parent's id is lower, so a forged tree cannot lead in a circle. */
static uint64_t find_node(struct mp_caller_texts *texts, uint32_t id)
{
    uint64_t node = GPOINTER_TO_SIZE(g_hash_table_lookup(texts->nodes, GUINT_TO_POINTER(id)));
    if (node)
        return node;
    sqlite3_stmt *row =
        MP_BIND(texts->statements, "SELECT parent_id, address_id FROM stack_nodes WHERE id = ?", id);
    if (!mp_statements_step(texts->statements, row))
        return 0;
    uint64_t parent_id = sqlite3_column_int64(row, 0);
    node = (parent_id < id ? parent_id << 32 : 0) | (uint32_t)sqlite3_column_int64(row, 1);
    sqlite3_reset(row);
    g_hash_table_insert(texts->nodes, GUINT_TO_POINTER(id), GSIZE_TO_POINTER(node));
    return node;
}

static const struct address_text *find_address(struct mp_caller_texts *texts, uint32_t id)
{
    struct address_text *address = g_hash_table_lookup(texts->addresses, GUINT_TO_POINTER(id));
    if (address)
        return address;
    sqlite3_stmt *row = MP_BIND(
        texts->statements,
        "SELECT coalesce(l.text, ''), l.module_id, l.wrapper, l.named, l.inlined FROM code_addresses a"
        " CROSS JOIN locations l ON l.id BETWEEN a.first_location_id AND a.last_location_id"
        " WHERE a.id = ?",
        id);
    address = g_new(struct address_text, 1);
    *address =
        (struct address_text){g_string_new(NULL), g_array_new(false, false, sizeof(struct location_text))};
    while (mp_statements_step(texts->statements, row)) {
        struct location_text location = {{sqlite3_column_int64(row, 1), sqlite3_column_int(row, 2),
                                          sqlite3_column_int(row, 3), sqlite3_column_int(row, 4)},
                                         address->text->len};
        g_array_append_val(address->locations, location);
        g_string_append(g_string_append(address->text, (const char *)sqlite3_column_text(row, 0)), separator);
    }
    g_hash_table_insert(texts->addresses, GUINT_TO_POINTER(id), address);
    return address;
}

static uint32_t count_wrappers(struct mp_caller_texts *texts, uint32_t id)
{
    struct mp_site_start start = {0};
    for (bool goes_on = true; goes_on && id;) {
        uint64_t node = find_node(texts, id);
        const GArray *locations = find_address(texts, (uint32_t)node)->locations;
        for (guint i = 0; i < locations->len; i++)
            goes_on = mp_site_start_next(&start, g_array_index(locations, struct location_text, i).role);
        id = node >> 32;
    }
    return start.skipped;
}

static void compose(struct mp_caller_texts *texts, uint32_t id, GString *text)
{
    g_string_truncate(text, 0);
    for (uint32_t skipped = count_wrappers(texts, id); id;) {
        uint64_t node = find_node(texts, id);
        const struct address_text *address = find_address(texts, (uint32_t)node);
        if (skipped < address->locations->len) {
            size_t offset = g_array_index(address->locations, struct location_text, skipped).offset;
            g_string_append_len(text, address->text->str + offset, (gssize)(address->text->len - offset));
        }
        skipped -= MIN(skipped, address->locations->len);
        id = node >> 32;
    }
    if (text->len)
        g_string_truncate(text, text->len - strlen(separator));
}

const GString *mp_caller_text(struct mp_caller_texts *texts, uint32_t callers_id)
{
    size_t slot = callers_id % RECENT_TEXTS;
    if (!texts->recent[slot].text)
        texts->recent[slot].text = g_string_new(NULL);
    if (texts->recent[slot].callers_id != callers_id)
        compose(texts, callers_id, texts->recent[slot].text);
    texts->recent[slot].callers_id = callers_id;
    return texts->recent[slot].text;
}
