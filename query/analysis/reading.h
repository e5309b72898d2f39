/* A reading: the summary tier's figures at one moment, as rows for a monitoring system. */
#ifndef MP_ANALYSIS_READING_H
#define MP_ANALYSIS_READING_H

#include <jansson.h>

#include "query/analysis/scope.h"

struct mp_reading_options {
    /* Each table has this many of its largest rows, and one named "(other)" with the sums of the rest. */
    int64_t most_pools, most_rows;
    bool has_holders, has_command;
};

/*
 * An object with an array of rows for each of `captures` (one row), `pools`, `sites`, `rss`, `leaks` and
 * `holders`. Their columns are those of query/push/fleet_schema.sql; what is not known is null. Text is valid
 * UTF-8. NULL after an error.
 */
json_t *mp_reading_take(const mp_scope *scope, const struct mp_reading_options *options, GError **error);

/* Bytes that are not UTF-8 are escaped, so that different names stay different. */
json_t *mp_reading_text(const char *text);

#endif
