/* The file of a capture, as seen without SQLite. Errors name the file and the cause. */
#ifndef MP_TABLES_CAPTURE_FILE_H
#define MP_TABLES_CAPTURE_FILE_H

#include <glib.h>
#include <stdbool.h>

#include "core/store/format.h"

/*
 * Closing any descriptor of a file drops the locks that SQLite holds on it in this process. So callers share
 * one descriptor for each file, and release it only after closing their connection.
 */
struct mp_capture_file;

struct mp_capture_file *mp_capture_file_acquire(const char *path, GError **error);
void mp_capture_file_release(struct mp_capture_file *file);

/* Whether a collector holds its lock. This and the check move on to a file that has taken over the path. */
bool mp_capture_file_is_recording(struct mp_capture_file *file);
bool mp_capture_file_is_ours(const struct mp_capture_file *file);

/* Whether SQLite's write-ahead log lies beside it, with something in it. */
bool mp_capture_file_has_log(const char *path);

struct mp_file_header mp_capture_file_header(const struct mp_capture_file *file);

/* Fails unless it is a whole capture, in a format that we read. First undoes a change that was cut short. */
bool mp_capture_file_check(struct mp_capture_file *file, const char *path, GError **error);

#endif
