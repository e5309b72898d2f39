/* Taking a path for a new capture. */
#ifndef MP_STORE_CLAIM_H
#define MP_STORE_CLAIM_H

#include <glib.h>

/*
 * Gives a descriptor of a new, empty, private file with an exclusive flock on it, or -1. It replaces only an
 * empty file or a capture that nobody is recording. Of two callers with one path, one fails.
 */
int mp_claim_path(const char *path, GError **error);

/* Removes the files that SQLite keeps beside a database. */
void mp_remove_logs(const char *path);

#endif
