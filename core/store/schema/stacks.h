/* The records that write the tables of stacks.sql. */
#ifndef MP_SCHEMA_STACKS_H
#define MP_SCHEMA_STACKS_H

#include "core/store/record.h"

#define MP_MODULE_FIELDS(X) \
    X(INTEGER, id) \
    X(TEXT, path) \
    X(TEXT, name) \
    X(TEXT, build_id) \
    X(NONZERO, size) \
    X(NONZERO, modified_ns)
MP_DEFINE_TABLE_RECORD(module, "modules", MP_MODULE_FIELDS)

#define MP_SYMBOL_FILE_FIELDS(X) \
    X(INTEGER, module_id) \
    X(TEXT, path)
MP_DEFINE_TABLE_RECORD(symbol_file, "symbol_files", MP_SYMBOL_FILE_FIELDS)

#define MP_CODE_ADDRESS_FIELDS(X) \
    X(INTEGER, id) \
    X(NONZERO, module_id) \
    X(INTEGER, address) \
    X(INTEGER, first_location_id) \
    X(INTEGER, last_location_id)
MP_DEFINE_TABLE_RECORD(code_address, "code_addresses", MP_CODE_ADDRESS_FIELDS)

#define MP_STACK_NODE_FIELDS(X) \
    X(INTEGER, id) \
    X(OPTIONAL, parent_id) \
    X(INTEGER, address_id)
MP_DEFINE_TABLE_RECORD(stack_node, "stack_nodes", MP_STACK_NODE_FIELDS)

#define MP_LOCATION_FIELDS(X) \
    X(INTEGER, id) \
    X(NONZERO, module_id) \
    X(INTEGER, address) \
    X(TEXT, function) \
    X(TEXT, file) \
    X(NONZERO, line) \
    X(INTEGER, inlined) \
    X(TEXT, text) \
    X(INTEGER, wrapper) \
    X(INTEGER, named) \
    X(TEXT, symbol)
MP_DEFINE_TABLE_RECORD(location, "locations", MP_LOCATION_FIELDS)

#define MP_STACK_FIELDS(X) \
    X(INTEGER, id) \
    X(TEXT, function) \
    X(TEXT, file) \
    X(NONZERO, line) \
    X(TEXT, text) \
    X(TEXT, locations)
MP_DEFINE_TABLE_RECORD(stack, "stack_rows", MP_STACK_FIELDS)

MP_DEFINE_STATEMENT(no_locations_from, "DELETE FROM locations WHERE id >= ?", MP_ID_FIELD)
MP_DEFINE_STATEMENT(no_stacks_from, "DELETE FROM stack_rows WHERE id >= ?", MP_ID_FIELD)

#define MP_FREE_STACK_FIELDS(X) \
    X(INTEGER, callers_id) \
    X(INTEGER, stack_id)
MP_DEFINE_TABLE_RECORD(free_stack, "free_stacks", MP_FREE_STACK_FIELDS)

#endif
