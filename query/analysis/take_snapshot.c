#include "query/analysis/take_snapshot.h"

#include <string.h>

#include "query/analysis/sql.h"
#include "query/text/error.h"
#include "wire/session.h"

enum { MAX_NAME_BYTES = 255 };

/* NULL after an error. */
static char *request_text(const mp_scope *scope, const char *name, GError **error)
{
    if (name && (!*name || strlen(name) > MAX_NAME_BYTES || strchr(name, '\n'))) {
        mp_fail(error, "a snapshot's name is one line of 1 to %d bytes", MAX_NAME_BYTES);
        return NULL;
    }
    if (!scope->process_ids)
        return g_strdup(name ? name : "");
    g_autofree char *ids = mp_sql_string(
        scope->db, error,
        "SELECT coalesce(group_concat(id), '') FROM processes WHERE end_ns IS NULL AND id IN (%s)",
        scope->process_ids);
    if (ids && strlen(ids) + MAX_NAME_BYTES + 1 >= MP_REQUEST_TEXT_BYTES) {
        mp_fail(error, "--process matches too many processes; choose fewer, or leave it out for all");
        return NULL;
    }
    return ids ? g_strconcat(name ? name : "", "\n", ids, NULL) : NULL;
}

char *mp_take_snapshot(const mp_scope *scope, const char *name, bool long_stop, int64_t *start_ns,
                       GError **error)
{
    g_autofree char *text = request_text(scope, name, error);
    struct mp_session *session = text ? mp_capture_session(scope->capture, error) : NULL;
    if (!session)
        return NULL;
    struct mp_request_body body = {.kind = MP_REQUEST_SNAPSHOT, .snapshot.long_stop = long_stop};
    char answer[MP_REQUEST_TEXT_BYTES] = "";
    bool is_taken = mp_session_ask(session, &body, text, answer);
    if (!*answer || !mp_session_sync(session)) {
        mp_fail(error, "%s: the recording has ended, or its collector is stopped",
                mp_capture_path(scope->capture));
        return NULL;
    }
    if (!is_taken)
        mp_fail(error, "the snapshot was skipped: %s", answer);
    *start_ns = (int64_t)body.snapshot.start_ns;
    return is_taken ? g_strdup(answer) : NULL;
}
