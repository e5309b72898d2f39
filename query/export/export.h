/* Captures in other tools' formats. A format is one file that defines a writer, and one row in export.c. */
#ifndef MP_EXPORT_EXPORT_H
#define MP_EXPORT_EXPORT_H

#include <stdio.h>

#include "query/analysis/totals.h"

struct mp_export {
    const mp_scope *scope;
    enum mp_measure measure; /* for formats that take one */
    FILE *out;               /* the caller checks it for errors */
    GPtrArray *notes;        /* takes sentences about this export, which the caller prints */
};

/* Takes `note`, which may be NULL. */
void mp_export_add_note(const struct mp_export *export, char *note);

/* mp_caller_totals of the export's measure. Adds notes on cut stacks. */
GArray *mp_export_totals(const struct mp_export *export, GError **error);

/* The capture's notices and the export's notes, for a format that has a place for them. */
GPtrArray *mp_export_remarks(const struct mp_export *export, GError **error);

struct mp_export_format {
    const char *name;
    const char *suffixes; /* of file names that imply it, separated by spaces */
    bool takes_measure;
    bool binary;
    /* Sets *error on failure, and may then have written a part. */
    void (*write)(const struct mp_export *export, GError **error);
};

/* By name, in any letter case; if `name` is NULL, by the ending of `path`, which may be NULL too. */
const struct mp_export_format *mp_export_format_find(const char *name, const char *path, GError **error);

void mp_export_pprof(const struct mp_export *export, GError **error);
void mp_export_folded(const struct mp_export *export, GError **error);
void mp_export_flamegraph(const struct mp_export *export, GError **error);
void mp_export_massif(const struct mp_export *export, GError **error);
void mp_export_chrome(const struct mp_export *export, GError **error);
void mp_export_html(const struct mp_export *export, GError **error);

#endif
