/* `memprof symbolize`: gives a finished capture better names, and regroups all that depends on them. */
#ifndef MP_SYMBOLIZE_SYMBOLIZE_H
#define MP_SYMBOLIZE_SYMBOLIZE_H

#include "core/store/scan.h"
#include "core/symbolize/new_names.h"

struct mp_symbolizing {
    GPtrArray *modules; /* struct mp_module_outcome */
    struct mp_holder_names *holder_names;
    bool has_improved; /* otherwise there is nothing to write */
    bool is_replayed;  /* otherwise events were dropped, and peaks that the names change become unknown */
    bool has_callers;  /* otherwise wrappers that had no name have used up frames */
    char *folder, *named_path;
};

/* The first step only reads the capture, through `db` and `events`. End it with mp_symbolize_clear. */
bool mp_symbolize_prepare(struct mp_symbolizing *work, sqlite3 *db, struct mp_events *events,
                          const struct mp_symbol_search *search, GError **error);

/* Changes the capture in one transaction, all or nothing. `db` is a connection that can write. */
bool mp_symbolize_commit(const struct mp_symbolizing *work, sqlite3 *db, GError **error);

void mp_symbolize_clear(struct mp_symbolizing *work);

#endif
