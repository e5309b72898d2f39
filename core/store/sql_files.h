/* The .sql files of this folder, built in. */
#ifndef MP_STORE_SQL_FILES_H
#define MP_STORE_SQL_FILES_H

extern const char mp_schema_sql[], mp_expanded_sql[];

#endif
