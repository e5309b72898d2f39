#include "query/tables/columns.h"

#define NUMBER(name_, form_, source_, filtering_) \
    { \
        .name = (name_), .type = "INTEGER", .form = (form_), .source = (source_), .filtering = (filtering_) \
    }
#define TEXT(name_, form_) \
    { \
        .name = (name_), .type = "TEXT", .form = (form_) \
    }
#define NAME(name_, type_, source_, names_, field_) \
    { \
        .name = (name_), .type = (type_), .form = MP_VALUE_NAME, .source = (source_), .names = (names_), \
        .field = (field_) \
    }

#define OF_THREAD(name, type, field) NAME(name, type, MP_ALLOCATION_THREAD_ID, MP_NAMES_OF_THREAD, field)
#define OF_ACCOUNT(name, type, field) NAME(name, type, MP_ALLOCATION_ACCOUNT_ID, MP_NAMES_OF_ACCOUNT, field)
#define OF_STACK(name_, type_, names_, field_) \
    { \
        .name = (name_), .type = (type_), .form = MP_VALUE_STACK_NAME, .source = MP_ALLOCATION_ACCOUNT_ID, \
        .names = (names_), .field = (field_) \
    }
#define OF_ZONE_NODE(name, type, field) NAME(name, type, MP_ZONE_NODE_ID, MP_NAMES_OF_ZONE_NODE, field)

static const struct mp_event_column allocation_columns[] = {
    NUMBER("id", MP_VALUE_PLAIN, MP_ALLOCATION_ID, MP_FILTERS_CHUNKS),
    NAME("pid", "INTEGER", MP_ALLOCATION_PROCESS_ID, MP_NAMES_OF_PROCESS, MP_NAME_PID_OF_PROCESS),
    OF_THREAD("thread", "INTEGER", MP_NAME_THREAD),
    NUMBER("address", MP_VALUE_PLAIN, MP_ALLOCATION_ADDRESS, MP_FILTERS_EQUAL_ROWS),
    NUMBER("size", MP_VALUE_PLAIN, MP_ALLOCATION_SIZE, MP_FILTERS_ROWS),
    OF_ACCOUNT("pool", "TEXT", MP_NAME_POOL),
    OF_ACCOUNT("stack_id", "INTEGER", MP_NAME_STACK_ID),
    OF_STACK("function", "TEXT", MP_NAMES_OF_STACK, MP_NAME_FUNCTION),
    OF_STACK("file", "TEXT", MP_NAMES_OF_STACK, MP_NAME_FILE),
    OF_STACK("line", "INTEGER", MP_NAMES_OF_STACK, MP_NAME_LINE),
    OF_STACK("callstack", "TEXT", MP_CALLSTACK_OF_STACK, 0),
    OF_ACCOUNT("zone", "TEXT", MP_NAME_ZONE),
    NUMBER("zone_id", MP_VALUE_NULL_IF_ZERO, MP_ALLOCATION_ZONE_ID, MP_FILTERS_CHUNKS),
    NUMBER("frame", MP_VALUE_FRAME, MP_ALLOCATION_FRAME, MP_FILTERS_CHUNKS),
    NUMBER("alloc_ns", MP_VALUE_PLAIN, MP_ALLOCATION_ALLOC_NS, MP_FILTERS_CHUNKS),
    NUMBER("free_ns", MP_VALUE_NULL_IF_NEVER, MP_ALLOCATION_FREE_NS, MP_FILTERS_CHUNKS),
    NAME("free_thread", "INTEGER", MP_ALLOCATION_FREE_THREAD_ID, MP_NAMES_OF_THREAD, MP_NAME_THREAD),
    TEXT("kind", MP_VALUE_LEAK_KIND),
    OF_ACCOUNT("tracked", "INTEGER", MP_NAME_TRACKED),
    OF_ACCOUNT("zone_path", "TEXT", MP_NAME_ZONE_PATH),
    OF_THREAD("thread_name", "TEXT", MP_NAME_THREAD_NAME),
    NUMBER("thread_id", MP_VALUE_PLAIN, MP_ALLOCATION_THREAD_ID, MP_FILTERS_ROWS),
    NUMBER("process_id", MP_VALUE_PLAIN, MP_ALLOCATION_PROCESS_ID, MP_FILTERS_ROWS),
    OF_ACCOUNT("site_id", "INTEGER", MP_NAME_SITE_ID),
    NUMBER("account_id", MP_VALUE_PLAIN, MP_ALLOCATION_ACCOUNT_ID, MP_FILTERS_ROWS),
    TEXT("callers", MP_VALUE_CALLERS),
    NAME("callers_id", "INTEGER", MP_ALLOCATION_ACCOUNT_ID, MP_CALLERS_ID_OF_ACCOUNT, 0),
    NAME("free_zone", "TEXT", MP_ALLOCATION_FREE_ZONE_NODE_ID, MP_NAMES_OF_ZONE_NODE, MP_NAME_NODE_NAME),
    NUMBER("free_zone_id", MP_VALUE_NULL_IF_ZERO, MP_ALLOCATION_FREE_ZONE_ID, MP_FILTERS_ROWS),
    NUMBER("free_frame", MP_VALUE_FREE_FRAME, MP_ALLOCATION_FREE_FRAME_PLUS_1, MP_FILTERS_NOTHING),
    NAME("free_function", "TEXT", MP_ALLOCATION_FREE_CALLERS_ID, MP_FUNCTION_OF_FREE, 0),
    NAME("free_callstack", "TEXT", MP_ALLOCATION_FREE_CALLERS_ID, MP_CALLSTACK_OF_FREE, 0),
    NUMBER("free_callers_id", MP_VALUE_NULL_IF_ZERO, MP_ALLOCATION_FREE_CALLERS_ID, MP_FILTERS_ROWS),
    NUMBER("free_place_id", MP_VALUE_NULL_IF_ZERO, MP_ALLOCATION_FREE_ZONE_NODE_ID, MP_FILTERS_ROWS),
};

static const struct mp_event_column zone_columns[] = {
    NUMBER("id", MP_VALUE_PLAIN, MP_ZONE_ID, MP_FILTERS_CHUNKS),
    NUMBER("parent_id", MP_VALUE_NULL_IF_ZERO, MP_ZONE_PARENT_ID, MP_FILTERS_CHUNKS),
    TEXT("name", MP_VALUE_ZONE_NAME),
    OF_ZONE_NODE("thread", "INTEGER", MP_NAME_THREAD),
    NUMBER("frame", MP_VALUE_FRAME, MP_ZONE_FRAME, MP_FILTERS_CHUNKS),
    NUMBER("start_ns", MP_VALUE_PLAIN, MP_ZONE_START_NS, MP_FILTERS_CHUNKS),
    NUMBER("duration_ns", MP_VALUE_NULL_IF_OPEN, MP_ZONE_DURATION_NS, MP_FILTERS_ROWS),
    NUMBER("self_ns", MP_VALUE_NULL_IF_OPEN, MP_ZONE_SELF_NS, MP_FILTERS_ROWS),
    NUMBER("alloc_count", MP_VALUE_PLAIN, MP_ZONE_ALLOC_COUNT, MP_FILTERS_ROWS),
    NUMBER("alloc_bytes", MP_VALUE_PLAIN, MP_ZONE_ALLOC_BYTES, MP_FILTERS_ROWS),
    NUMBER("end_ns", MP_VALUE_PLAIN, MP_ZONE_END_NS, MP_FILTERS_CHUNKS),
    NUMBER("open", MP_VALUE_IS_OPEN, MP_ZONE_FLAGS, MP_FILTERS_NOTHING),
    OF_ZONE_NODE("path", "TEXT", MP_NAME_NODE_PATH),
    NUMBER("depth", MP_VALUE_PLAIN, MP_ZONE_DEPTH, MP_FILTERS_ROWS),
    TEXT("text", MP_VALUE_ZONE_TEXT),
    NUMBER("value", MP_VALUE_ZONE_VALUE, MP_ZONE_VALUE, MP_FILTERS_NOTHING),
    NUMBER("color", MP_VALUE_ZONE_COLOR, MP_ZONE_COLOR, MP_FILTERS_NOTHING),
    OF_ZONE_NODE("pid", "INTEGER", MP_NAME_PID),
    OF_ZONE_NODE("thread_name", "TEXT", MP_NAME_THREAD_NAME),
    OF_ZONE_NODE("thread_id", "INTEGER", MP_NAME_THREAD_ID),
    OF_ZONE_NODE("process_id", "INTEGER", MP_NAME_PROCESS_ID),
    NUMBER("place_id", MP_VALUE_PLAIN, MP_ZONE_NODE_ID, MP_FILTERS_ROWS),
    NUMBER("suspended_ns", MP_VALUE_PLAIN, MP_ZONE_SUSPENDED_NS, MP_FILTERS_ROWS),
    NUMBER("running_ns", MP_VALUE_RUNNING_TIME, MP_ZONE_DURATION_NS, MP_FILTERS_NOTHING),
    TEXT("fiber", MP_VALUE_FIBER_NAME),
    NUMBER("fiber_id", MP_VALUE_NULL_IF_ZERO, MP_ZONE_FIBER_ID, MP_FILTERS_ROWS),
    NUMBER("cut", MP_VALUE_IS_CUT, MP_ZONE_FLAGS, MP_FILTERS_NOTHING),
};

const struct mp_event_kind mp_allocation_kind = {
    .scan = mp_scan_allocations,
    .ordered_by_id = true,
    .owner_source = MP_ALLOCATION_THREAD_ID,
    .owner_names = MP_NAMES_OF_THREAD,
    .column_count = G_N_ELEMENTS(allocation_columns),
    .columns = allocation_columns,
};

const struct mp_event_kind mp_zone_kind = {
    .scan = mp_scan_zones,
    .owner_source = MP_ZONE_NODE_ID,
    .owner_names = MP_NAMES_OF_ZONE_NODE,
    .column_count = G_N_ELEMENTS(zone_columns),
    .columns = zone_columns,
};
