/* The records that write the tables of growth.sql. */
#ifndef MP_SCHEMA_GROWTH_H
#define MP_SCHEMA_GROWTH_H

#include "core/store/record.h"

#define MP_SITE_GROWTH_FIELDS(X) \
    X(INTEGER, site_id) \
    X(TEXT, trend) \
    X(INTEGER, growth_per_s_bytes) \
    X(INTEGER, grown_bytes) \
    X(INTEGER, since_ns)
MP_DEFINE_TABLE_RECORD(site_growth, "site_growth", MP_SITE_GROWTH_FIELDS)

#define MP_NO_SITE_GROWTH_FIELDS(X) X(INTEGER, site_id)
MP_DEFINE_STATEMENT(no_site_growth, "DELETE FROM site_growth WHERE site_id >= ?", MP_NO_SITE_GROWTH_FIELDS)

#endif
