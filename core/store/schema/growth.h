/* The records that write the tables of growth.sql. */
#ifndef MP_SCHEMA_GROWTH_H
#define MP_SCHEMA_GROWTH_H

#include "core/store/schema/record.h"

#define MP_TREND_FIELDS(X) \
    X(TEXT, trend) \
    X(INTEGER, growth_per_s_bytes) \
    X(INTEGER, grown_bytes) \
    X(INTEGER, since_ns) \
    X(INTEGER, until_ns)

#define MP_SITE_GROWTH_FIELDS(X) X(INTEGER, site_id) MP_TREND_FIELDS(X)
MP_DEFINE_TABLE_RECORD(site_growth, "site_growth", MP_SITE_GROWTH_FIELDS)

#define MP_MAPPING_GROWTH_FIELDS(X) X(INTEGER, mapping_id) MP_TREND_FIELDS(X)
MP_DEFINE_TABLE_RECORD(mapping_growth, "mapping_growth", MP_MAPPING_GROWTH_FIELDS)

#define MP_NO_GROWTH_FIELDS(X) X(INTEGER, id)
MP_DEFINE_STATEMENT(no_site_growth, "DELETE FROM site_growth WHERE site_id >= ?", MP_NO_GROWTH_FIELDS)
MP_DEFINE_STATEMENT(no_mapping_growth, "DELETE FROM mapping_growth WHERE mapping_id >= ?",
                    MP_NO_GROWTH_FIELDS)

#endif
