/* The records that write the tables of leaks.sql. */
#ifndef MP_SCHEMA_LEAKS_H
#define MP_SCHEMA_LEAKS_H

#include "core/store/schema/record.h"

#define MP_BUILT_IN_SUPPRESSIONS_FIELDS(X) \
    X(INTEGER, process_id) \
    X(TEXT, text)
MP_DEFINE_TABLE_RECORD(built_in_suppressions, "built_in_suppressions", MP_BUILT_IN_SUPPRESSIONS_FIELDS)

#define MP_LEAK_GROUP_FIELDS(X) \
    X(INTEGER, id) X(NONZERO, account_id) X(TEXT, kind) X(NONZERO, first_id) X(NONZERO, second_id)
MP_DEFINE_TABLE_RECORD(leak_group, "leak_groups", MP_LEAK_GROUP_FIELDS)

#define MP_LEAK_GROUP_TOTAL_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, group_id) X(INTEGER, account_id) X(TEXT, kind) X(INTEGER, bytes) X(INTEGER, blocks)
MP_DEFINE_TABLE_RECORD(leak_group_total, "leak_group_totals", MP_LEAK_GROUP_TOTAL_FIELDS)

#endif
