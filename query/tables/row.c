#include "query/tables/row.h"

#include "core/store/leak_kind.h"

static void give_cell(sqlite3_context *context, const struct mp_cell *cell)
{
    if (cell->type == SQLITE_INTEGER)
        sqlite3_result_int64(context, cell->integer);
    else if (cell->type == SQLITE_TEXT)
        sqlite3_result_text(context, cell->text, cell->length, SQLITE_STATIC);
}

/* A column is NULL unless it is given a value. */
static void give_if(sqlite3_context *context, bool known, uint64_t value)
{
    if (known)
        sqlite3_result_int64(context, value);
}

static bool give_text(struct mp_event_row *row, sqlite3_context *context, struct mp_text text)
{
    row->has_read = true;
    if (text.length > 0)
        sqlite3_result_text(context, text.bytes, text.length, SQLITE_TRANSIENT);
    return text.length > 0;
}

static const struct mp_cell *owner(struct mp_event_row *row, int field)
{
    uint64_t id = mp_event_row_source(row, row->kind->owner_source);
    return &mp_cell_cache_get(row->names, row->kind->owner_names, id)[field];
}

static const struct mp_cell *names_of(struct mp_event_row *row, int source, enum mp_name_kind kind)
{
    return mp_cell_cache_get(row->names, kind, mp_event_row_source(row, source));
}

static const struct mp_cell *names_of_stack(struct mp_event_row *row, enum mp_name_kind kind)
{
    const struct mp_cell *id =
        &names_of(row, MP_ALLOCATION_ACCOUNT_ID, MP_NAMES_OF_ACCOUNT)[MP_NAME_STACK_ID];
    return mp_cell_cache_get(row->names, kind, id->type == SQLITE_INTEGER ? id->integer : 0);
}

static const char *leak_kind(struct mp_event_row *row)
{
    if (mp_event_row_source(row, MP_ALLOCATION_FREE_NS) != MP_NEVER_NS)
        return NULL;
    bool was_scanned =
        names_of(row, MP_ALLOCATION_LAST_PROCESS_ID, MP_NAMES_OF_PROCESS)[MP_NAME_WAS_SCANNED].integer;
    return mp_leak_kind_name(mp_leak_kind_of(mp_event_row_source(row, MP_ALLOCATION_VERDICT), was_scanned));
}

/* Where the whole stack is not known, as in format 2, the site's frames are all there is. */
static void give_callers(struct mp_event_row *row, sqlite3_context *context)
{
    struct mp_cell_cache *names = row->names;
    if (!names->caller_texts)
        names->caller_texts = mp_caller_texts_new(&names->statements);
    const struct mp_cell *id = names_of(row, MP_ALLOCATION_ACCOUNT_ID, MP_CALLERS_ID_OF_ACCOUNT);
    const GString *text = mp_caller_text(names->caller_texts, id->type == SQLITE_INTEGER ? id->integer : 0);
    if (text->len > 0)
        sqlite3_result_text64(context, text->str, text->len, SQLITE_TRANSIENT, SQLITE_UTF8);
    else
        give_cell(context, names_of_stack(row, MP_CALLSTACK_OF_STACK));
}

void mp_event_row_result(struct mp_event_row *row, const struct mp_event_column *column,
                         sqlite3_context *context)
{
    uint64_t value = mp_event_row_source(row, column->source);
    switch (column->form) {
    case MP_VALUE_PLAIN:
        sqlite3_result_int64(context, value);
        break;
    case MP_VALUE_NULL_IF_ZERO:
        give_if(context, value != 0, value);
        break;
    case MP_VALUE_NULL_IF_NEVER:
        give_if(context, value != MP_NEVER_NS, value);
        break;
    case MP_VALUE_NAME:
        give_cell(context, &mp_cell_cache_get(row->names, column->names, value)[column->field]);
        break;
    case MP_VALUE_STACK_NAME:
        give_cell(context, &names_of_stack(row, column->names)[column->field]);
        break;
    case MP_VALUE_FRAME:
        give_if(context, owner(row, MP_NAME_HAS_FRAMES)->integer, value);
        break;
    case MP_VALUE_FREE_FRAME:
        give_if(
            context,
            value &&
                names_of(row, MP_ALLOCATION_FREE_THREAD_ID, MP_NAMES_OF_THREAD)[MP_NAME_HAS_FRAMES].integer,
            value - 1);
        break;
    case MP_VALUE_CALLERS:
        give_callers(row, context);
        break;
    case MP_VALUE_LEAK_KIND:
        sqlite3_result_text(context, leak_kind(row), -1, SQLITE_STATIC);
        break;
    case MP_VALUE_NULL_IF_OPEN:
        give_if(context, !(mp_event_row_source(row, MP_ZONE_FLAGS) & MP_ZONE_OPEN), value);
        break;
    case MP_VALUE_IS_OPEN:
        sqlite3_result_int(context, (value & MP_ZONE_OPEN) != 0);
        break;
    case MP_VALUE_IS_CUT:
        sqlite3_result_int(context, (value & MP_ZONE_CUT) != 0);
        break;
    case MP_VALUE_RUNNING_TIME:
        give_if(context, !(mp_event_row_source(row, MP_ZONE_FLAGS) & MP_ZONE_OPEN),
                value - mp_event_row_source(row, MP_ZONE_SUSPENDED_NS));
        break;
    case MP_VALUE_FIBER_NAME:
        if (mp_event_row_source(row, MP_ZONE_FIBER_ID) &&
            !give_text(row, context, mp_scan_zone_fiber_name(row->scan, row->index)))
            give_cell(context, names_of(row, MP_ZONE_FIBER_ID, MP_NAME_OF_FIBER));
        break;
    case MP_VALUE_ZONE_NAME:
        if (!give_text(row, context, mp_scan_zone_name(row->scan, row->index)))
            give_cell(context, owner(row, MP_NAME_NODE_NAME));
        break;
    case MP_VALUE_ZONE_TEXT:
        give_text(row, context, mp_scan_zone_text(row->scan, row->index));
        break;
    case MP_VALUE_ZONE_VALUE:
        give_if(context, mp_event_row_source(row, MP_ZONE_FLAGS) & MP_ZONE_HAS_VALUE, value);
        break;
    case MP_VALUE_ZONE_COLOR:
        if (value)
            sqlite3_result_int64(context, value);
        else
            give_cell(context, owner(row, MP_NAME_NODE_COLOR));
        break;
    }
}
