#include "query/tables/caller_texts.h"

#include <string.h>

enum { RECENT_TEXTS = 1024 };

static const char separator[] = " <- ";

/* The functions at an address, each followed by the separator. */
struct address_text {
    size_t length, wrappers_length; /* the wrappers are those that it starts with */
    char text[];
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

struct mp_caller_texts *mp_caller_texts_new(struct mp_statements *statements)
{
    struct mp_caller_texts *texts = g_new0(struct mp_caller_texts, 1);
    texts->statements = statements;
    texts->nodes = g_hash_table_new(NULL, NULL);
    texts->addresses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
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
    sqlite3_stmt *row =
        MP_BIND(texts->statements,
                "SELECT coalesce(l.text, ''), l.wrapper FROM code_addresses a CROSS JOIN locations l"
                " ON l.id BETWEEN a.first_location_id AND a.last_location_id WHERE a.id = ?",
                id);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t wrappers_length = 0;
    while (mp_statements_step(texts->statements, row)) {
        bool is_skipped = wrappers_length == text->len && sqlite3_column_int(row, 1);
        g_string_append(g_string_append(text, (const char *)sqlite3_column_text(row, 0)), separator);
        wrappers_length = is_skipped ? text->len : wrappers_length;
    }
    address = g_malloc(sizeof *address + text->len);
    *address = (struct address_text){text->len, wrappers_length};
    memcpy(address->text, text->str, text->len);
    g_hash_table_insert(texts->addresses, GUINT_TO_POINTER(id), address);
    return address;
}

static void compose(struct mp_caller_texts *texts, uint32_t id, GString *text)
{
    g_string_truncate(text, 0);
    while (id) {
        uint64_t node = find_node(texts, id);
        const struct address_text *address = find_address(texts, (uint32_t)node);
        size_t skipped = text->len ? 0 : address->wrappers_length;
        g_string_append_len(text, address->text + skipped, (gssize)(address->length - skipped));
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
