/* One question from the viewer. */
#ifndef MP_SERVER_REQUEST_H
#define MP_SERVER_REQUEST_H

#include "query/analysis/scope.h"
#include "query/analysis/site_names.h"
#include "query/analysis/spans.h"
#include "query/analysis/totals.h"
#include "query/server/json.h"
#include "query/text/error.h"

/* Later than any capture ends, and far from overflowing. */
#define MP_LATEST_NS (INT64_C(1) << 58)

struct mp_http_request {
    struct mp_capture *capture;
    sqlite3 *db;           /* in a read transaction */
    GHashTable *arguments; /* from mp_arguments_new */
    struct mp_cache *cache;
    const char *const *path_maps;
    bool is_report; /* the answer goes into an exported file */
    /* Opened when a site is first named. */
    mp_site_names *site_names;
    mp_stacks *stacks;
    /* Once it is set, the answer is thrown away. So a run of steps needs no check after each. */
    GError *error;
};

/* Frees what answering has opened. Call it before the capture is closed. */
void mp_request_finish(struct mp_http_request *request);

/* Each name may have several values. Empty ones, and NULL, are left out. */
GHashTable *mp_arguments_new(void);
void mp_arguments_add(GHashTable *arguments, const char *name, const char *value);

/* The values of an argument that may be repeated, ending with NULL. NULL if it is absent. */
const char *const *mp_request_texts(const struct mp_http_request *request, const char *name);

/* NULL if it is absent. Fails if it is repeated. */
const char *mp_request_text(struct mp_http_request *request, const char *name);

/* Fails if it is absent, and then gives "". */
const char *mp_request_required(struct mp_http_request *request, const char *name);

/* Decimal, or hexadecimal after 0x. It is brought into the range from 0 to `most`. */
int64_t mp_request_integer(struct mp_http_request *request, const char *name, int64_t fallback, int64_t most);

/* From `from`, `to` and `pixels`. By default the whole capture. */
struct mp_viewport mp_request_viewport(struct mp_http_request *request);

/* The ids that `owners` lists, as a set made by g_int64_hash. */
GHashTable *mp_request_owners(struct mp_http_request *request);

/* The number in an argument of the form ID or ID:LABEL, where the label is only for people. 0 if it is
 * absent. */
int64_t mp_request_identity(struct mp_http_request *request, const char *name);

/*
 * From `from`, `to` and `untracked`, from the repeatable `pool`, `thread`, `zone`, `through` and `process` (a
 * processes.id), and from `node` (a row of the zone tree) with `inside`. NULL on failure.
 */
mp_scope *mp_request_scope(struct mp_http_request *request);

struct mp_weighed_stacks {
    enum mp_measure measure;
    GArray *totals;  /* as from mp_caller_totals; NULL on failure. The caller frees it. */
    int64_t peak_ns; /* for that measure */
};

/*
 * By `metric`. `through` does not move the peak: it chooses among the blocks at the peak of the rest of the
 * scope, so that a function has the amount that it has without the filter. `scope` may be NULL after a
 * failure.
 */
struct mp_weighed_stacks mp_request_weigh(struct mp_http_request *request, const mp_scope *scope);

bool mp_request_is_untracked(struct mp_http_request *request);

#endif
