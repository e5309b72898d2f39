/*
 * Streams a gzipped pprof profile. Messages that follow each other read as one, so each string, function,
 * location and sample is written as a Profile of its own when it is first needed.
 */
#ifndef MP_EXPORT_PPROF_WRITER_H
#define MP_EXPORT_PPROF_WRITER_H

#include <profile.pb-c.h>
#include <stdio.h>

#include "query/analysis/stacks.h"

struct mp_pprof;

/* Failures, also later ones, go to `error`. */
struct mp_pprof *mp_pprof_open(FILE *out, GError **error);
void mp_pprof_close(struct mp_pprof *pprof);

/* Writes a capture's modules. The samples that follow are of that capture. */
void mp_pprof_begin_capture(struct mp_pprof *pprof, sqlite3 *db);

void mp_pprof_write(struct mp_pprof *pprof, const Pprof__Profile *part);

/* The index of a string, which may hold any bytes. */
int64_t mp_pprof_string(struct mp_pprof *pprof, const char *text);

Pprof__ValueType mp_pprof_value_type(struct mp_pprof *pprof, const char *name, const char *unit);

/* `pool` may be NULL. */
void mp_pprof_write_sample(struct mp_pprof *pprof, const struct mp_stack *stack, const char *pool,
                           bool tracked, int64_t *values, size_t value_count);

#endif
