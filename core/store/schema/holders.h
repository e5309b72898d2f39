/* The records that write the tables of holders.sql. */
#ifndef MP_SCHEMA_HOLDERS_H
#define MP_SCHEMA_HOLDERS_H

#include "core/store/schema/record.h"

#define MP_HOLDER_FIELDS(X) \
    X(INTEGER, snapshot_id) \
    X(INTEGER, id) \
    X(NONZERO, parent_id) \
    X(INTEGER, last_id) \
    X(INTEGER, key) \
    X(TEXT, kind) \
    X(TEXT, name) \
    X(TEXT, path) \
    X(TEXT, type) \
    X(ACCOUNT, account_id) \
    X(INTEGER, blocks) \
    X(INTEGER, bytes) \
    X(INTEGER, retained_blocks) \
    X(INTEGER, retained_bytes)
MP_DEFINE_TABLE_RECORD(holder, "holder_nodes", MP_HOLDER_FIELDS)

#define MP_TYPE_TOTAL_FIELDS(X) \
    X(INTEGER, snapshot_id) \
    X(INTEGER, id) \
    X(TEXT, type) \
    X(TEXT, evidence) \
    X(INTEGER, blocks) \
    X(INTEGER, bytes) \
    X(INTEGER, retained_bytes)
MP_DEFINE_TABLE_RECORD(type_total, "type_totals", MP_TYPE_TOTAL_FIELDS)

#define MP_HOLDER_ACCOUNT_FIELDS(X) \
    X(INTEGER, snapshot_id) \
    X(INTEGER, holder_id) \
    X(INTEGER, type_id) \
    X(ACCOUNT, account_id) \
    X(INTEGER, blocks) \
    X(INTEGER, bytes)
MP_DEFINE_TABLE_RECORD(holder_account, "holder_accounts", MP_HOLDER_ACCOUNT_FIELDS)

#define MP_HOLDER_FILE_FIELDS(X) X(INTEGER, snapshot_id) X(TEXT, name) X(TEXT, path) X(TEXT, build_id)
MP_DEFINE_TABLE_RECORD(holder_file, "holder_files", MP_HOLDER_FILE_FIELDS)

#define MP_GRAPH_CHUNK_FIELDS(X) \
    X(INTEGER, snapshot_id) \
    X(INTEGER, field) \
    X(INTEGER, part) \
    X(INTEGER, count) \
    X(INTEGER, time_ns) \
    X(BLOB, data)
MP_DEFINE_TABLE_RECORD(graph_chunk, "graph_chunks", MP_GRAPH_CHUNK_FIELDS)

#endif
