/*
 * The spool: a folder with one file for each reading that the server has not confirmed. Several processes
 * may share one.
 */
#ifndef MP_PUSH_SPOOL_H
#define MP_PUSH_SPOOL_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Its file's name is TIME-RUN.json.gz. */
struct mp_spooled {
    int64_t time_unix, size_bytes;
    char run[17];
};

/* It is on disk when this returns. One of the same run and time that is there already stays as it is. */
bool mp_spool_add(const char *folder, const char *run, int64_t time_unix, const json_t *reading,
                  GError **error);

/* A GArray of struct mp_spooled, the oldest first. Never NULL. */
GArray *mp_spool_list(const char *folder, GError **error);

/* NULL after an error; also if the file is damaged, which is then set aside and reported on standard error.
 */
json_t *mp_spool_read(const char *folder, const struct mp_spooled *entry, GError **error);

void mp_spool_remove(const char *folder, const struct mp_spooled *entry, GError **error);

#endif
