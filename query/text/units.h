/* Quantities and names as people read and type them. */
#ifndef MP_TEXT_UNITS_H
#define MP_TEXT_UNITS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/units/parse.h"

/* Returned by value, so that mp_bytes(size).text can stand in a printf call. */
struct mp_quantity {
    char text[32];
};

struct mp_quantity mp_bytes(int64_t bytes);  /* 1.50 MiB */
struct mp_quantity mp_duration(int64_t ns);  /* 16.7 ms */
struct mp_quantity mp_count(int64_t count);  /* 1,234,567 */
struct mp_quantity mp_percent(double share); /* 12.5% for 0.125 */

/* "s" unless `count` is 1. */
const char *mp_plural(int64_t count);

/* Appends text from a capture as one line that cannot steer a terminal. A negative length means up to NUL. */
void mp_append_printable(GString *out, const char *text, gssize length);

/* The same as a new string; NULL gives "". */
char *mp_printable(const char *text);

#endif
