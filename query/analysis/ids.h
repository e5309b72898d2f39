/* Rows of a capture that are held in memory, by id. */
#ifndef MP_ANALYSIS_IDS_H
#define MP_ANALYSIS_IDS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Among structs that begin with an int64_t id and are sorted by it. NULL if there is none. */
const void *mp_row_with_id(const GArray *rows, int64_t id);

/* One of a scope's lists of ids as a set. The NULL list gives the NULL set, which holds every id. */
GHashTable *mp_id_set_new(const char *ids);
bool mp_id_set_has(GHashTable *set, int64_t id);

#endif
