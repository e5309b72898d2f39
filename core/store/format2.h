/* Shows a capture of format 2 in the shape of format 3, so that nothing else needs to know two schemas. */
#ifndef MP_STORE_FORMAT2_H
#define MP_STORE_FORMAT2_H

#include "core/store/statements.h"

/* Errors are left in `statements`. */

/* For a connection that has a capture. That may be an attached database, so user_version does not tell. */
bool mp_is_format_2(struct mp_statements *statements);

/*
 * If the main database is a capture of format 2, puts temporary views in front of its tables and views. It
 * reads no rows and writes no file. A view has no rowid.
 */
void mp_show_format_2(struct mp_statements *statements);

#endif
