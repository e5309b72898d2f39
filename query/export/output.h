/* A file that appears whole or not at all. A process has one open at a time. */
#ifndef MP_EXPORT_OUTPUT_H
#define MP_EXPORT_OUTPUT_H

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct mp_output {
    FILE *stream;
    char *path;       /* with links resolved */
    char *draft_path; /* NULL for standard output, pipes and devices, which are written directly */
};

/* `path` is NULL or "-" for standard output. A SQLite file, such as a capture, is never replaced. */
bool mp_output_open(struct mp_output *output, const char *path, GError **error);

/* Puts the file in place, unless *error is set or gets set: then what was there stays. */
void mp_output_close(struct mp_output *output, GError **error);

#endif
