/* The records that write the tables of stacks.sql. */
#ifndef MP_SCHEMA_STACKS_H
#define MP_SCHEMA_STACKS_H

#include "core/store/schema/record.h"

/* The ids of rows that stand in until debug information has been read. See core/totals/provisional.h. */
enum { MP_FIRST_PROVISIONAL_ID = 1 << 30 };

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
MP_DEFINE_TABLE_RECORD(code_address, "code_address_rows", MP_CODE_ADDRESS_FIELDS)

#define MP_STACK_NODE_FIELDS(X) \
    X(INTEGER, id) \
    X(OPTIONAL, parent_id) \
    X(INTEGER, address_id)
MP_DEFINE_TABLE_RECORD(stack_node, "stack_node_rows", MP_STACK_NODE_FIELDS)

#define MP_NAME_FIELDS(X) \
    X(INTEGER, id) \
    X(TEXT, name)
MP_DEFINE_TABLE_RECORD(name, "names", MP_NAME_FIELDS)
MP_DEFINE_TABLE_RECORD(symbol, "symbol_rows", MP_NAME_FIELDS)

#define MP_LOCATION_FIELDS(X) \
    X(INTEGER, id) \
    X(NONZERO, module_id) \
    X(INTEGER, address) \
    X(NONZERO, function_id) \
    X(NONZERO, symbol_id) \
    X(NONZERO, file_id) \
    X(NONZERO, file_name_id) \
    X(NONZERO, line) \
    X(NONZERO, offset) \
    X(INTEGER, inlined) \
    X(INTEGER, wrapper) \
    X(INTEGER, named)
MP_DEFINE_TABLE_RECORD(location, "location_rows", MP_LOCATION_FIELDS)

#define MP_STACK_FIELDS(X) \
    X(INTEGER, id) \
    X(TEXT, locations)
MP_DEFINE_TABLE_RECORD(stack, "stack_rows", MP_STACK_FIELDS)

MP_DEFINE_STATEMENT(no_names_from, "DELETE FROM names WHERE id >= ?", MP_ID_FIELD)
MP_DEFINE_STATEMENT(no_symbols_from, "DELETE FROM symbol_rows WHERE id >= ?", MP_ID_FIELD)
MP_DEFINE_STATEMENT(no_locations_from, "DELETE FROM location_rows WHERE id >= ?", MP_ID_FIELD)
MP_DEFINE_STATEMENT(no_stacks_from, "DELETE FROM stack_rows WHERE id >= ?", MP_ID_FIELD)

#define MP_FREE_STACK_FIELDS(X) \
    X(INTEGER, callers_id) \
    X(INTEGER, stack_id)
MP_DEFINE_TABLE_RECORD(free_stack, "free_stacks", MP_FREE_STACK_FIELDS)

#endif
