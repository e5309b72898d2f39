/* The layouts are those of https://www.sqlite.org/fileformat.html */
#include "core/store/table_pages.h"

#include <endian.h>
#include <string.h>

#include "core/store/format.h"
#include "core/store/hot.h"

enum { INTERIOR_PAGE = 5, LEAF_PAGE = 13 };
enum { PAGE_TYPE = 0, PAGE_CELL_COUNT = 3, PAGE_CONTENT_START = 5, PAGE_LAST_CHILD = 8 };
enum { LEAF_HEADER_BYTES = 8, INTERIOR_HEADER_BYTES = 12, POINTER_BYTES = 2 };
enum { FILE_CHANGE_COUNTER = 24, FILE_PAGE_COUNT = 28, FILE_COUNT_VALID_FOR = 92, FILE_HEADER_BYTES = 100 };

enum {
    MAX_CELL_BYTES = 160,
    MAX_CHILDREN = 500,
    LOCK_PAGE = (1 << 30) / MP_PAGE_BYTES + 1, /* never used */
};

struct child {
    uint32_t page_number;
    int64_t last_key;
};

struct mp_table_pages {
    struct mp_statements *statements;
    sqlite3_file *file;
    uint32_t root, first_page_count, page_count, max_page_count;
    GArray *children; /* the pages of the level being written */
    int64_t last_key;
    uint32_t cell_count, pointers_end, content_start;
    uint8_t page[MP_PAGE_BYTES];
};

static void put_big_endian(uint8_t *bytes, uint32_t value, int size)
{
    for (int i = size - 1; i >= 0; i--, value >>= 8)
        bytes[i] = value;
}

/* For values below 2^56. */
static uint8_t *put_varint(uint8_t *next, uint64_t value)
{
    for (int shift = (63 ^ __builtin_clzll(value | 1)) / 7 * 7; shift > 0; shift -= 7)
        *next++ = value >> shift | 0x80;
    *next++ = value & 0x7f;
    return next;
}

static void start_page(struct mp_table_pages *pages, int type)
{
    memset(pages->page, 0, sizeof pages->page);
    pages->page[PAGE_TYPE] = type;
    pages->cell_count = 0;
    pages->pointers_end = type == LEAF_PAGE ? LEAF_HEADER_BYTES : INTERIOR_HEADER_BYTES;
    pages->content_start = MP_PAGE_BYTES;
}

struct mp_table_pages *mp_table_pages_new(struct mp_statements *statements, const char *table)
{
    sqlite3_file *file = NULL;
    int reserved_bytes = -1;
    sqlite3_file_control(statements->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    sqlite3_file_control(statements->db, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved_bytes);
    sqlite3_stmt *query = MP_BIND(statements,
                                  "SELECT rootpage FROM sqlite_schema, pragma_journal_mode, pragma_page_size,"
                                  " pragma_auto_vacuum WHERE page_size = ? AND name = ?"
                                  " AND journal_mode = 'delete' AND NOT auto_vacuum",
                                  MP_PAGE_BYTES);
    sqlite3_bind_text(query, 2, table, -1, SQLITE_STATIC);
    uint32_t root = mp_statements_run(statements, query);
    if (!root || reserved_bytes != 0)
        return NULL;

    struct mp_table_pages *pages = g_new0(struct mp_table_pages, 1);
    pages->statements = statements;
    pages->file = file;
    pages->root = root;
    pages->first_page_count = pages->page_count = mp_statements_run_sql(statements, "PRAGMA page_count");
    pages->max_page_count = mp_statements_run_sql(statements, "PRAGMA max_page_count");
    pages->children = g_array_new(false, false, sizeof(struct child));
    start_page(pages, LEAF_PAGE);
    return pages;
}

static void check(struct mp_table_pages *pages, int status)
{
    if (status != SQLITE_OK)
        mp_statements_fail(pages->statements, status, sqlite3_errstr(status));
}

static void write_bytes(struct mp_table_pages *pages, const uint8_t *bytes, int size, int64_t offset)
{
    if (!pages->statements->error)
        check(pages, pages->file->pMethods->xWrite(pages->file, bytes, size, offset));
}

static void write_page(struct mp_table_pages *pages, uint32_t number)
{
    put_big_endian(pages->page + PAGE_CELL_COUNT, pages->cell_count, 2);
    put_big_endian(pages->page + PAGE_CONTENT_START, pages->content_start, 2);
    write_bytes(pages, pages->page, MP_PAGE_BYTES, (int64_t)(number - 1) * MP_PAGE_BYTES);
}

/* SQLite does not look beyond the page count in the file's header, so nobody sees the page yet. */
static void append_page(struct mp_table_pages *pages)
{
    pages->page_count += pages->page_count + 1 == LOCK_PAGE ? 2 : 1;
    check(pages, pages->page_count > pages->max_page_count ? SQLITE_FULL : SQLITE_OK);
    write_page(pages, pages->page_count);
    struct child child = {pages->page_count, pages->last_key};
    g_array_append_val(pages->children, child);
}

static void add_cell(struct mp_table_pages *pages, const uint8_t *cell, size_t size)
{
    pages->content_start -= size;
    memcpy(pages->page + pages->content_start, cell, size);
    put_big_endian(pages->page + pages->pointers_end, pages->content_start, POINTER_BYTES);
    pages->pointers_end += POINTER_BYTES;
    pages->cell_count++;
}

/* Writes 8 bytes at *next, moves it past those that count, and gives the value's serial type. */
static uint8_t put_integer(uint8_t **next, int64_t value)
{
    static const struct {
        uint8_t type, bytes;
    } by_needed_bytes[] = {{0, 0}, {1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 6}, {5, 6}, {6, 8}, {6, 8}};
    enum { TYPE_OF_ZERO = 8 };
    if ((uint64_t)value <= 1)
        return TYPE_OF_ZERO + value;
    int needed_bytes = 8 - __builtin_clrsbll(value) / 8, bytes = by_needed_bytes[needed_bytes].bytes;
    uint64_t big_endian = htobe64((uint64_t)value << (64 - 8 * bytes));
    memcpy(*next, &big_endian, sizeof big_endian);
    *next += bytes;
    return by_needed_bytes[needed_bytes].type;
}

MP_HOT void mp_table_pages_add(struct mp_table_pages *pages, const int64_t *values, int count, uint32_t nulls)
{
    if (values[0] <= pages->last_key || values[0] >> 56) {
        check(pages, SQLITE_CORRUPT);
        return;
    }
    /* With so few columns, the lengths of the record and of its header take one byte each. */
    uint8_t cell[MAX_CELL_BYTES];
    uint8_t *record = put_varint(cell + 1, values[0]), *types = record + 1, *end = types + count;
    record[0] = 1 + count;
    types[0] = 0; /* the key stands for it */
    for (int i = 1; i < count; i++)
        types[i] = nulls >> i & 1 ? 0 : put_integer(&end, values[i]);
    cell[0] = end - record;

    if (pages->pointers_end + POINTER_BYTES + (end - cell) > pages->content_start) {
        append_page(pages);
        start_page(pages, LEAF_PAGE);
    }
    add_cell(pages, cell, end - cell);
    pages->last_key = values[0];
}

static void fill_interior_page(struct mp_table_pages *pages, const struct child *children, size_t count)
{
    start_page(pages, INTERIOR_PAGE);
    for (size_t i = 0; i + 1 < count; i++) {
        uint8_t cell[MAX_CELL_BYTES];
        put_big_endian(cell, children[i].page_number, 4);
        add_cell(pages, cell, put_varint(cell + 4, children[i].last_key) - cell);
    }
    put_big_endian(pages->page + PAGE_LAST_CHILD, children[count - 1].page_number, 4);
    pages->last_key = children[count - 1].last_key;
}

/* Writes the level above, all but its last page. An even split leaves no page with a single child. */
static void add_level(struct mp_table_pages *pages)
{
    append_page(pages);
    g_autoptr(GArray) below = pages->children;
    pages->children = g_array_new(false, false, sizeof(struct child));
    size_t parents = (below->len + MAX_CHILDREN - 1) / MAX_CHILDREN;
    for (size_t i = 0; i < parents; i++) {
        if (i > 0)
            append_page(pages);
        size_t first = below->len * i / parents, end = below->len * (i + 1) / parents;
        fill_interior_page(pages, &g_array_index(below, struct child, first), end - first);
    }
}

/* The new change counter makes every connection, ours included, drop the pages that it has cached. */
static void adopt_pages(struct mp_table_pages *pages)
{
    uint8_t header[FILE_HEADER_BYTES];
    check(pages, pages->file->pMethods->xRead(pages->file, header, sizeof header, 0));
    uint32_t counter;
    memcpy(&counter, header + FILE_CHANGE_COUNTER, sizeof counter);
    put_big_endian(header + FILE_CHANGE_COUNTER, be32toh(counter) + 1, 4);
    put_big_endian(header + FILE_COUNT_VALID_FOR, be32toh(counter) + 1, 4);
    put_big_endian(header + FILE_PAGE_COUNT, pages->page_count, 4);
    write_bytes(pages, header, sizeof header, 0);
}

void mp_table_pages_finish(struct mp_table_pages *pages)
{
    while (pages->children->len > 0)
        add_level(pages);
    adopt_pages(pages);
    if (pages->statements->error)
        pages->file->pMethods->xTruncate(pages->file, (int64_t)pages->first_page_count * MP_PAGE_BYTES);
    write_page(pages, pages->root);
    g_array_unref(pages->children);
    g_free(pages);
}
