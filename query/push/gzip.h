#ifndef MP_PUSH_GZIP_H
#define MP_PUSH_GZIP_H

#include <glib.h>

GString *mp_gzip(const char *text, size_t length);

/* NULL if it is damaged. */
GString *mp_gunzip(const char *packed, size_t length);

#endif
