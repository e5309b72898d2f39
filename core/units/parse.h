/* Sizes and times as people type them. */
#ifndef MP_UNITS_PARSE_H
#define MP_UNITS_PARSE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* 4096, 64K, 1.5 MiB, 2gb: every multiple is a power of 1024. */
bool mp_parse_bytes(const char *text, int64_t *bytes, GError **error);

/* 90, 1.5s, 250ms, 10us, 500ns, 2m, 1h, 7d, 2w: a bare number is in seconds. */
bool mp_parse_duration(const char *text, int64_t *ns, GError **error);

#endif
