/* Values from a capture as JSON. Nothing here returns NULL. */
#ifndef MP_SERVER_JSON_H
#define MP_SERVER_JSON_H

#include "query/analysis/sql.h"
#include "query/text/json_text.h"

/* Whole numbers are written without a fraction. */
json_t *mp_json_number(double value);

/* 0xRRGGBB, or null for a negative one. */
json_t *mp_json_color(int64_t color);

struct mp_json_integer {
    const char *name;
    int64_t value;
};

/* Sets members of an object, which it returns: MP_JSON_INTEGERS(row, {"bytes", bytes}, {"count", count}). */
#define MP_JSON_INTEGERS(object, ...) \
    mp_json_set_integers(object, (const struct mp_json_integer[]){__VA_ARGS__, {0}})
json_t *mp_json_set_integers(json_t *object, const struct mp_json_integer *members);

/* An integer member of an object; 0 if there is none. */
int64_t mp_json_field(const json_t *object, const char *name);

/* What JavaScript cannot hold as a number becomes text, as does a blob. Very long text is cut. */
json_t *mp_json_column(mp_statement *statement, int column);

/* An object for each row, or for the first row alone (null if none). Both finalize the statement. */
json_t *mp_json_rows(mp_statement *statement, GError **error);
json_t *mp_json_first_row(mp_statement *statement, GError **error);

#endif
