/* Virtual tables with all the rows of the packed tables, plain or not. */
#ifndef MP_STORE_PACKED_READER_H
#define MP_STORE_PACKED_READER_H

#include "core/store/statements.h"

/* Each has the name of its table after `packed_`. */
void mp_packed_tables_register(struct mp_statements *statements);

/* If a capture has packed rows, or may get some, puts temporary views of them in front of its own. */
void mp_show_packed_rows(struct mp_statements *statements);

#endif
