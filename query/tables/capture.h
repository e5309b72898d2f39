/*
 * A capture opened for reading: a SQLite connection with the event tier's tables on it. The file may be
 * someone else's, so the connection can write no file and load no code. Temporary tables and views, and
 * functions added through the C interface, are allowed. One thread uses a handle at a time; a process may
 * have several.
 */
#ifndef MP_TABLES_CAPTURE_H
#define MP_TABLES_CAPTURE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/store/scan.h"

struct mp_accounts;
struct mp_capture;
struct mp_session;

/*
 * A capture that is being recorded is first brought up to date, and one that is just finishing is waited
 * for. If its collector has died, `capture.state` reads `interrupted`. Errors name the file and the cause.
 */
struct mp_capture *mp_capture_open(const char *path, GError **error);

/* Finalize statements and finish scans first. NULL is allowed. */
void mp_capture_close(struct mp_capture *capture);

const char *mp_capture_path(const struct mp_capture *capture);
sqlite3 *mp_capture_db(const struct mp_capture *capture);
struct mp_events *mp_capture_events(const struct mp_capture *capture);

/* Those that the open scans can meet. Call it after starting a scan; they last as long as that. */
struct mp_accounts *mp_capture_accounts(struct mp_capture *capture);

/*
 * Whether it was being recorded when it was opened. Such a handle sees later commits, but not the death of
 * the collector, and keeps the capture from becoming a single file. So a program that follows a recording
 * opens it anew for each update, which is cheap, and does not hold it while idle.
 */
bool mp_capture_is_running(const struct mp_capture *capture);

/*
 * The running collector's session, for requests. It is left when the capture is closed. Fails if the
 * recording has ended, or the collector does not answer.
 */
struct mp_session *mp_capture_session(struct mp_capture *capture, GError **error);

/* The same, but it is the caller's to leave. */
struct mp_session *mp_capture_take_session(struct mp_capture *capture, GError **error);

/*
 * From now on, statements and scans fail once `limit_ms` have passed (0: no limit). Each call starts the
 * clock again and forgets an earlier cancel.
 */
void mp_capture_limit_time(struct mp_capture *capture, int64_t limit_ms);

/* Makes statements and scans fail until the next mp_capture_limit_time. Any thread may call it. */
void mp_capture_cancel(struct mp_capture *capture);

/*
 * One line to show beside the results of the queries since the last call, or NULL: they reached into the
 * range that --max-size dropped. The caller frees it.
 */
char *mp_capture_take_notice(struct mp_capture *capture);

/* The connection has the file as it is: no event tables, no views for format 2, and no open transaction. */
typedef bool mp_capture_edit(sqlite3 *db, void *data, GError **error);

/*
 * Opens a capture for writing, once any other change to it has ended, and calls `edit`. Refuses one that is
 * being recorded, and makes an interrupted one a single file. Close other handles on it first.
 */
bool mp_capture_change(const char *path, mp_capture_edit *edit, void *data, GError **error);

#endif
