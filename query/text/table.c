#include "query/text/table.h"

#include <glib.h>
#include <string.h>

#include "query/text/terminal.h"
#include "query/text/units.h"

enum { HELD_ROWS = 1000, HELD_BYTES = 16 << 20, WIDEST_PADDING = 72, GAP = 2 };

enum unit { UNIT_NONE, UNIT_BYTES, UNIT_NS, UNIT_COUNT, UNIT_SHARE };

struct column {
    enum unit unit;
    bool numeric;
    size_t width;
};

struct mp_text_table {
    FILE *out;
    struct column *columns;
    guint column_count, next_column;
    guint held_rows;
    GString *cells; /* those not yet written, each ending in NUL; at first the titles lead */
    bool streaming;
};

static enum unit unit_of(const char *name)
{
    static const struct {
        const char *word;
        enum unit unit;
    } endings[] = {{"bytes", UNIT_BYTES},      {"size", UNIT_BYTES},    {"ns", UNIT_NS},
                   {"count", UNIT_COUNT},      {"blocks", UNIT_COUNT},  {"calls", UNIT_COUNT},
                   {"share", UNIT_SHARE},      {"samples", UNIT_COUNT}, {"steps", UNIT_COUNT},
                   {"containers", UNIT_COUNT}, {"elements", UNIT_COUNT}};
    const char *underscore = strrchr(name, '_');
    const char *last_word = underscore ? underscore + 1 : name;
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (strcmp(last_word, endings[i].word) == 0)
            return endings[i].unit;
    }
    return g_str_has_prefix(name, "bytes_")   ? UNIT_BYTES
           : g_str_has_prefix(name, "count_") ? UNIT_COUNT
                                              : UNIT_NONE;
}

/* The cells show their unit, so live_bytes is titled "live". A bare "alloc" would say too little. */
static char *title_of(const char *name)
{
    char *title = g_strdup(name);
    if ((g_str_has_suffix(title, "_bytes") && !g_str_has_suffix(title, "alloc_bytes")) ||
        g_str_has_suffix(title, "_ns"))
        *strrchr(title, '_') = '\0';
    return g_strdelimit(title, "_", ' ');
}

static void write_cells(struct mp_text_table *table)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const char *end = table->cells->str + table->cells->len;
    for (const char *cell = table->cells->str; cell < end;) {
        size_t padding = 0;
        g_string_truncate(line, 0);
        for (guint i = 0; i < table->column_count && cell < end; i++, cell += strlen(cell) + 1) {
            const struct column *column = &table->columns[i];
            size_t slack = column->width - MIN(column->width, mp_text_width(cell));
            padding += column->numeric ? slack : 0;
            for (; *cell && padding > 0; padding--)
                g_string_append_c(line, ' ');
            g_string_append(line, cell);
            padding += GAP + (column->numeric ? 0 : slack);
        }
        mp_write_line(table->out, table->streaming ? MP_STYLE_PLAIN : MP_STYLE_FAINT, line->str);
        table->streaming = true;
    }
    g_string_truncate(table->cells, 0);
}

void mp_text_table_text(struct mp_text_table *table, const char *text, size_t length)
{
    struct column *column = &table->columns[table->next_column];
    size_t start = table->cells->len;
    mp_append_printable(table->cells, text, (gssize)length);
    size_t width = mp_text_width(table->cells->str + start);
    column->width = MAX(column->width, MIN(width, WIDEST_PADDING));
    g_string_append_c(table->cells, '\0');
    if (++table->next_column < table->column_count)
        return;
    table->next_column = 0;
    if (table->streaming || ++table->held_rows > HELD_ROWS || table->cells->len > HELD_BYTES)
        write_cells(table);
}

void mp_text_table_number(struct mp_text_table *table, double real, int64_t rounded, const char *digits)
{
    struct column *column = &table->columns[table->next_column];
    struct mp_quantity quantity;
    column->numeric = true;
    switch (column->unit) {
    case UNIT_BYTES:
        quantity = mp_bytes(rounded);
        break;
    case UNIT_NS:
        quantity = mp_duration(rounded);
        break;
    case UNIT_COUNT:
        quantity = mp_count(rounded);
        if (real != (double)rounded && ABS(real) < 100)
            g_snprintf(quantity.text, sizeof quantity.text, "%.2f", real);
        break;
    case UNIT_SHARE:
        quantity = mp_percent(real);
        break;
    default:
        g_strlcpy(quantity.text, digits, sizeof quantity.text);
    }
    mp_text_table_text(table, quantity.text, strlen(quantity.text));
}

struct mp_text_table *mp_text_table_begin(FILE *out, const char *const *columns, bool with_units)
{
    struct mp_text_table *table = g_new0(struct mp_text_table, 1);
    table->out = out;
    table->column_count = g_strv_length((char **)columns);
    table->columns = g_new0(struct column, table->column_count);
    table->cells = g_string_new(NULL);
    for (guint i = 0; columns[i]; i++) {
        g_autofree char *title = with_units ? title_of(columns[i]) : g_strdup(columns[i]);
        table->columns[i].unit = with_units ? unit_of(columns[i]) : UNIT_NONE;
        mp_text_table_text(table, title, strlen(title));
    }
    return table;
}

void mp_text_table_end(struct mp_text_table *table)
{
    write_cells(table);
    g_string_free(table->cells, TRUE);
    g_free(table->columns);
    g_free(table);
}
