/* Files that the build turns into strings. */
#ifndef MP_STORE_BUILT_IN_H
#define MP_STORE_BUILT_IN_H

extern const char mp_expanded_tables_sql[], mp_expanded_views_sql[];

/* What empty.sql makes. */
extern const char mp_empty_db[];
extern const unsigned long mp_empty_db_bytes;

#endif
