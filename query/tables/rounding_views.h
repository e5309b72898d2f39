/* The views `rounding` and `block_rounding`, and the SQL functions behind them. */
#ifndef MP_TABLES_ROUNDING_VIEWS_H
#define MP_TABLES_ROUNDING_VIEWS_H

#include "core/store/statements.h"

/* A database that is no capture gets only the functions. */
void mp_rounding_views_register(struct mp_statements *statements);

#endif
