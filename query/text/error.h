#ifndef MP_TEXT_ERROR_H
#define MP_TEXT_ERROR_H

#include <glib.h>
#include <stdbool.h>

/* Sets *error, unless an earlier error is there, and returns false. */
bool mp_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
