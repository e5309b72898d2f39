#include "query/tables/plan.h"

/* A plan has two letters for each condition: the column, counted from A, and one of these. */
enum { EQUAL = '=', ABOVE = '>', AT_LEAST = '[', BELOW = '<', AT_MOST = ']', IS_NULL = 'n', NOT_NULL = 'v' };
enum { FIRST_COLUMN = 'A' };

/* In SQLite's units, which are about one row of an ordinary table. */
static const double SCAN_START_COST = 100;

static bool has_null_value(const struct mp_event_column *column)
{
    return column->form == MP_VALUE_NULL_IF_ZERO || column->form == MP_VALUE_NULL_IF_NEVER;
}

static char comparison_of(const struct mp_event_column *column, unsigned char op)
{
    bool ranges = column->filtering >= MP_FILTERS_ROWS;
    switch (op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return column->filtering != MP_FILTERS_NOTHING ? EQUAL : 0;
    case SQLITE_INDEX_CONSTRAINT_GT:
        return ranges ? ABOVE : 0;
    case SQLITE_INDEX_CONSTRAINT_GE:
        return ranges ? AT_LEAST : 0;
    case SQLITE_INDEX_CONSTRAINT_LT:
        return ranges ? BELOW : 0;
    case SQLITE_INDEX_CONSTRAINT_LE:
        return ranges ? AT_MOST : 0;
    case SQLITE_INDEX_CONSTRAINT_ISNULL:
        return has_null_value(column) ? IS_NULL : 0;
    case SQLITE_INDEX_CONSTRAINT_ISNOTNULL:
        return has_null_value(column) ? NOT_NULL : 0;
    default:
        return 0;
    }
}

static bool takes_argument(char comparison)
{
    return comparison != IS_NULL && comparison != NOT_NULL;
}

/* A guess at the share of the work that a condition leaves. */
static double share_left(const struct mp_event_column *column, char comparison)
{
    if (column->filtering != MP_FILTERS_CHUNKS)
        return comparison == EQUAL ? 0.25 : 0.75;
    return comparison == EQUAL ? 1e-5 : comparison == NOT_NULL ? 0.9 : 0.1;
}

void mp_plan_choose(const struct mp_event_kind *kind, sqlite3_index_info *info, int taken, double rows)
{
    sqlite3_str *plan = sqlite3_str_new(NULL);
    for (int i = 0; i < info->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[i];
        int index = MAX(constraint->iColumn, 0); /* the rowid is the id */
        if (!constraint->usable || index >= kind->column_count)
            continue;
        const struct mp_event_column *column = &kind->columns[index];
        char comparison = comparison_of(column, constraint->op);
        if (!comparison)
            continue;
        sqlite3_str_appendf(plan, "%c%c", FIRST_COLUMN + index, comparison);
        if (takes_argument(comparison)) {
            info->aConstraintUsage[i].argvIndex = ++taken;
            info->aConstraintUsage[i].omit = column->form == MP_VALUE_PLAIN || has_null_value(column);
        }
        rows = index == 0 && comparison == EQUAL ? 1 : rows * share_left(column, comparison);
    }
    info->idxStr = sqlite3_str_finish(plan);
    info->needToFreeIdxStr = true;
    info->estimatedRows = MAX(rows, 1);
    info->estimatedCost = SCAN_START_COST + rows;
    info->orderByConsumed = kind->ordered_by_id && info->nOrderBy == 1 && info->aOrderBy[0].iColumn <= 0 &&
                            !info->aOrderBy[0].desc;
}

bool mp_plan_integers(sqlite3_value *value, int64_t *below, int64_t *above)
{
    int type = sqlite3_value_numeric_type(value);
    *below = *above = sqlite3_value_int64(value); /* rounds towards zero, and saturates */
    if (type == SQLITE_FLOAT && *below > INT64_MIN && *above < INT64_MAX) {
        double real = sqlite3_value_double(value);
        *below -= real < (double)*below;
        *above += real > (double)*above;
    }
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void match_nothing(struct mp_filter *filter)
{
    mp_filter_narrow(filter, 0, 1, 0);
}

static void compare(const struct mp_event_column *column, char comparison, sqlite3_value *argument,
                    struct mp_filter *filter)
{
    bool is_upper_limit = comparison == BELOW || comparison == AT_MOST;
    int64_t below, above;
    if (!mp_plan_integers(argument, &below, &above)) {
        /* Nothing compares with NULL, and every number is less than a text. */
        if (sqlite3_value_type(argument) == SQLITE_NULL || !is_upper_limit)
            match_nothing(filter);
    } else if (comparison == EQUAL) {
        if (below == above)
            mp_filter_narrow(filter, column->source, below, below);
        else
            match_nothing(filter);
    } else if (is_upper_limit) {
        int64_t max = comparison == AT_MOST ? below : MAX(above, 0) - 1;
        if (max >= 0)
            mp_filter_narrow(filter, column->source, 0, max);
        else
            match_nothing(filter);
    } else if (below >= 0) {
        mp_filter_narrow(filter, column->source, comparison == ABOVE ? below + 1ULL : (uint64_t)above,
                         UINT64_MAX);
    }
}

static void require_null(const struct mp_event_column *column, bool null, struct mp_filter *filter)
{
    if (column->form == MP_VALUE_NULL_IF_ZERO)
        mp_filter_narrow(filter, column->source, null ? 0 : 1, null ? 0 : UINT64_MAX);
    else if (column->form == MP_VALUE_NULL_IF_NEVER)
        mp_filter_narrow(filter, column->source, null ? MP_NEVER_NS : 0,
                         null ? MP_NEVER_NS : MP_NEVER_NS - 1);
}

void mp_plan_apply(const struct mp_event_kind *kind, const char *plan, sqlite3_value **arguments,
                   struct mp_filter *filter)
{
    for (; plan && *plan; plan += 2) {
        const struct mp_event_column *column = &kind->columns[plan[0] - FIRST_COLUMN];
        require_null(column, plan[1] == IS_NULL, filter);
        if (takes_argument(plan[1]))
            compare(column, plan[1], *arguments++, filter);
    }
}
