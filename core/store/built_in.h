/* Files that the build turns into strings. */
#ifndef MP_STORE_BUILT_IN_H
#define MP_STORE_BUILT_IN_H

extern const char mp_before_expanding_sql[], mp_before_expanding_format2_sql[], mp_expanded_views_sql[];
extern const char mp_expand_edges_sql[];
extern const char mp_choose_folded_sql[], mp_fold_sql[];

/* The scripts in schema/format2/, and then what copy_views.sql prints. */
extern const char mp_format2_views_sql[];

/* What packed_views.sql prints. */
extern const char mp_packed_views_sql[];

/* What empty.sql makes. */
extern const char mp_empty_db[];
extern const unsigned long mp_empty_db_bytes;

#endif
