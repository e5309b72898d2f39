/* The records that write the tables of leaks.sql. */
#ifndef MP_SCHEMA_LEAKS_H
#define MP_SCHEMA_LEAKS_H

#include "core/store/record.h"

#define MP_BUILT_IN_SUPPRESSIONS_FIELDS(X) \
    X(INTEGER, process_id) \
    X(TEXT, text)
MP_DEFINE_TABLE_RECORD(built_in_suppressions, "built_in_suppressions", MP_BUILT_IN_SUPPRESSIONS_FIELDS)

#endif
