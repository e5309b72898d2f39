/* The SQL and the parameters that write records as plain rows. */
#ifndef MP_STORE_INSERTION_H
#define MP_STORE_INSERTION_H

#include "core/store/schema/record.h"
#include "core/store/sqlite.h"

/* `verb` is such as "REPLACE". The result is never freed, and equal ones have one address. */
const char *mp_insertion(const char *verb, const char *table, const struct mp_field *fields,
                         size_t field_count, int row_count);

/* A text or a blob must last until the statement has run. */
void mp_bind_field(sqlite3_stmt *statement, int index, enum mp_field_type type, union mp_field_value value);

#endif
