/* Tables with more rows than a page shows. They are sorted here, so that the first rows are those of the
 * whole. */
#ifndef MP_SERVER_TABLE_H
#define MP_SERVER_TABLE_H

#include "query/server/request.h"

struct mp_json_table {
    const char *name; /* the request may have sort.NAME=KEY or -KEY for descending, and rows.NAME=COUNT */
    int64_t usual_rows;
    /* Adds what costs too much for rows that are not shown. It may be NULL. */
    void (*finish_row)(struct mp_http_request *request, json_t *row, const void *data);
    const void *data;
};

/* Takes an array of objects in their usual order. Gives the first as `rows`, and the `count` of all. */
json_t *mp_table_json(struct mp_http_request *request, struct mp_json_table table, json_t *rows);

#endif
