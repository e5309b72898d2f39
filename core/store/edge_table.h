/* The pointers of all snapshots as a virtual table, with the columns of `heap_edges`. */
#ifndef MP_STORE_EDGE_TABLE_H
#define MP_STORE_EDGE_TABLE_H

#include "core/store/statements.h"

/* Told when a query could match rows that --max-size dropped. */
typedef void mp_notice_function(const char *notice);

/* A module whose table has its name. `notify` may be NULL. A failure is left in `statements`. */
void mp_edge_table_register(struct mp_statements *statements, const char *name, mp_notice_function *notify);

#endif
