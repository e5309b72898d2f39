/* The names and other details behind the ids in events, read on first use and kept. */
#ifndef MP_TABLES_NAMES_H
#define MP_TABLES_NAMES_H

#include "core/store/statements.h"
#include "query/tables/caller_texts.h"

enum mp_name_kind {
    MP_NAMES_OF_THREAD,
    MP_NAMES_OF_ZONE_NODE,
    MP_NAMES_OF_ACCOUNT,
    MP_NAMES_OF_STACK,
    MP_CALLSTACK_OF_STACK,    /* one field, apart from the rest because it is costly */
    MP_CALLERS_ID_OF_ACCOUNT, /* one field */
    MP_FUNCTION_OF_FREE,      /* one field, by callers_id, as is the next */
    MP_CALLSTACK_OF_FREE,
    MP_NAMES_OF_PROCESS,
    MP_NAME_OF_FIBER, /* one field */
    MP_NAME_KINDS,
};

/* A zone node has the details of its thread, and then its own. */
enum {
    MP_NAME_THREAD_ID,
    MP_NAME_THREAD,
    MP_NAME_THREAD_NAME,
    MP_NAME_PROCESS_ID,
    MP_NAME_PID,
    MP_NAME_HAS_FRAMES,
    MP_NAME_NODE_NAME,
    MP_NAME_NODE_PATH,
    MP_NAME_NODE_COLOR,
};

enum { MP_NAME_PID_OF_PROCESS, MP_NAME_WAS_SCANNED };

enum {
    MP_NAME_SITE_ID,
    MP_NAME_TRACKED,
    MP_NAME_POOL,
    MP_NAME_STACK_ID,
    MP_NAME_ZONE,
    MP_NAME_ZONE_PATH,
};

enum { MP_NAME_FUNCTION, MP_NAME_FILE, MP_NAME_LINE };

struct mp_cell {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_NULL */
    int length;
    union {
        int64_t integer;
        const char *text; /* lasts until mp_cell_cache_clear, so SQLite needs no copy */
    };
};

struct mp_name_row {
    uint64_t id;
    struct mp_cell cells[];
};

enum { MP_RECENT_NAMES = 4096 };

struct mp_cell_cache {
    struct mp_statements statements; /* holds the error after a failed look-up */
    GStringChunk *texts;
    struct mp_caller_texts *caller_texts; /* NULL until asked for */
    GHashTable *rows[MP_NAME_KINDS];
    const struct mp_name_row *recent[MP_NAME_KINDS][MP_RECENT_NAMES];
};

void mp_cell_cache_init(struct mp_cell_cache *names, sqlite3 *db);
void mp_cell_cache_clear(struct mp_cell_cache *names);

/* For when the capture has changed. */
void mp_cell_cache_forget(struct mp_cell_cache *names);

const struct mp_name_row *mp_cell_cache_find(struct mp_cell_cache *names, enum mp_name_kind kind,
                                             uint64_t id);

/* The cells of an unknown id are NULL. They last until mp_cell_cache_forget. */
static inline const struct mp_cell *mp_cell_cache_get(struct mp_cell_cache *names, enum mp_name_kind kind,
                                                      uint64_t id)
{
    const struct mp_name_row *row = names->recent[kind][id % MP_RECENT_NAMES];
    return (row && row->id == id ? row : mp_cell_cache_find(names, kind, id))->cells;
}

#endif
