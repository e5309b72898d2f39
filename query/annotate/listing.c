#include <string.h>

#include "query/annotate/annotate.h"
#include "query/text/terminal.h"
#include "query/text/units.h"

enum { MAX_DRAWN_LANES = 8, SOURCE_PANE_WIDTH = 56, BYTES_WIDTH = 10, MIN_WIDTH = 7, TAB_WIDTH = 4 };

#define FAINT "2"
#define BOLD "1"

enum unit { BYTES, COUNT, SHARE, RATIO };

static const struct column {
    const char *title, *part, *key;
    enum unit unit;
} all_columns[] = {
    {"cpu", "total", "cpu_share", SHARE},
    {"own cpu", "own", "cpu_share", SHARE},
    {"ipc", "own", "ipc", RATIO},
    {"br miss", "own", "branch_miss_rate", SHARE},
    {"cache miss", "own", "cache_miss_rate", SHARE},
    {"allocated", "total", "alloc_bytes", BYTES},
    {"own", "own", "alloc_bytes", BYTES},
    {"count", "total", "alloc_count", COUNT},
    {"live", "total", "live_bytes", BYTES},
    {"leaked", "total", "leaked_bytes", BYTES},
};

struct listing {
    const json_t *annotation, *source, *instructions;
    const struct mp_listing_style *style;
    GString *out;
    GPtrArray *columns; /* those that the function as a whole has */
    GHashTable *lines;  /* by number */
    int lanes;
    int address_width, bytes_width;
    bool timed;
};

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void write_text(const struct listing *listing, const char *color, const char *text)
{
    bool colored = color && listing->style->color;
    if (colored)
        g_string_append_printf(listing->out, "\033[%sm", color);
    mp_append_printable(listing->out, text, -1);
    if (colored)
        g_string_append(listing->out, "\033[0m");
}

static void end_row(const struct listing *listing)
{
    GString *out = listing->out;
    while (out->len > 0 && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

static const json_t *amount_of(const json_t *owner, const struct column *column)
{
    return json_object_get(json_object_get(json_object_get(owner, "cost"), column->part), column->key);
}

static struct mp_quantity format_amount(const json_t *amount, enum unit unit)
{
    struct mp_quantity quantity = {""};
    if (json_number_value(amount) == 0)
        return quantity;
    if (unit == SHARE)
        return mp_percent(json_real_value(amount));
    if (unit != RATIO)
        return (unit == BYTES ? mp_bytes : mp_count)(json_integer_value(amount));
    g_snprintf(quantity.text, sizeof quantity.text, "%.2f", json_number_value(amount));
    return quantity;
}

static int width_of(const struct column *column)
{
    return MAX((int)strlen(column->title), column->unit == BYTES ? BYTES_WIDTH : MIN_WIDTH);
}

/* `owner` has the cost, or is NULL for empty cells. */
static void write_cost(const struct listing *listing, const json_t *owner)
{
    for (guint i = 0; i < listing->columns->len; i++) {
        const struct column *column = listing->columns->pdata[i];
        g_string_append_printf(listing->out, "%*s ", width_of(column),
                               format_amount(amount_of(owner, column), column->unit).text);
    }
    g_string_append_c(listing->out, ' ');
}

static void write_heading(const struct listing *listing)
{
    g_autofree char *title = g_strdup_printf("%s in %s", text_at(listing->annotation, "function"),
                                             text_at(listing->annotation, "module"));
    write_text(listing, BOLD, title);
    end_row(listing);
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach(json_object_get(listing->annotation, "files"), i, each)
    {
        bool shown = g_strcmp0(text_at(each, "path"), text_at(listing->source, "path")) == 0;
        g_string_append(listing->out, shown ? "Source: " : "Also in: ");
        write_text(listing, shown ? NULL : FAINT, text_at(each, "path"));
        end_row(listing);
    }
    json_array_foreach(json_object_get(listing->annotation, "notices"), i, each)
    {
        write_text(listing, "33", json_string_value(each));
        end_row(listing);
    }
    end_row(listing);
    for (i = 0; i < listing->columns->len; i++) {
        const struct column *column = listing->columns->pdata[i];
        g_string_append_printf(listing->out, "%*s ", width_of(column), column->title);
    }
    end_row(listing);
    write_cost(listing, listing->annotation);
    write_text(listing, BOLD, "whole function");
    end_row(listing);
}

static const char *color_of_span(const char *kind)
{
    static const char *const colors[][2] = {{"keyword", "35"}, {"type", "36"},     {"number", "33"},
                                            {"string", "32"},  {"comment", FAINT}, {"directive", "34"}};
    for (size_t i = 0; i < G_N_ELEMENTS(colors); i++) {
        if (strcmp(kind, colors[i][0]) == 0)
            return colors[i][1];
    }
    return NULL;
}

/* Writes a line's number and at most `max_width` columns of its text, and returns how many it wrote. */
static int write_source(const struct listing *listing, const json_t *line, int max_width)
{
    g_autofree char *number = g_strdup_printf("%5lld  ", number_at(line, "line"));
    write_text(listing, FAINT, number);
    if (number_at(line, "line") == 0)
        write_text(listing, FAINT, "(code that the compiler gave no line)");
    int width = 0;
    size_t i = 0;
    json_t *span = NULL;
    json_array_foreach(json_object_get(line, "spans"), i, span)
    {
        g_autoptr(GString) text = g_string_new(NULL);
        for (const char *at = json_string_value(json_array_get(span, 1)); *at && width < max_width;
             at = g_utf8_next_char(at)) {
            gunichar character = g_utf8_get_char(at);
            do {
                g_string_append_unichar(text, character == '\t' ? ' ' : character);
                width += 1 + g_unichar_iswide(character);
            } while (character == '\t' && width % TAB_WIDTH != 0);
        }
        write_text(listing, color_of_span(json_string_value(json_array_get(span, 0))), text->str);
    }
    return width;
}

static void write_source_view(const struct listing *listing)
{
    json_int_t previous = 0;
    size_t i = 0;
    json_t *line = NULL;
    json_array_foreach(json_object_get(listing->source, "lines"), i, line)
    {
        if (i > 0 && number_at(line, "line") != previous + 1) {
            write_cost(listing, NULL);
            write_text(listing, FAINT, "  ...");
            end_row(listing);
        }
        previous = number_at(line, "line");
        write_cost(listing, line);
        write_source(listing, line, INT_MAX);
        end_row(listing);
    }
}

/* Which sides of a character cell an arrow touches. */
enum stroke { UP = 1, DOWN = 2, RIGHT = 4, LEFT = 8 };
struct gutter {
    uint8_t strokes[MAX_DRAWN_LANES];
    bool is_target;
};

static struct gutter *draw_arrows(const struct listing *listing)
{
    struct gutter *rows = g_new0(struct gutter, json_array_size(listing->instructions));
    size_t from = 0;
    json_t *instruction = NULL;
    json_array_foreach(listing->instructions, from, instruction)
    {
        const json_t *jump = json_object_get(instruction, "jump");
        size_t to = number_at(jump, "to");
        json_int_t lane = number_at(jump, "lane");
        if (jump)
            rows[to].is_target = true;
        if (!jump || lane >= listing->lanes)
            continue;
        for (size_t row = MIN(from, to); row < MAX(from, to); row++) {
            rows[row].strokes[lane] |= DOWN;
            rows[row + 1].strokes[lane] |= UP;
        }
        for (json_int_t inner = 0; inner <= lane; inner++) {
            rows[from].strokes[inner] |= inner < lane ? LEFT | RIGHT : RIGHT;
            rows[to].strokes[inner] |= inner < lane ? LEFT | RIGHT : RIGHT;
        }
    }
    return rows;
}

/* A row `between` instructions only carries on the arrows that come from above. */
static void write_gutter(const struct listing *listing, const struct gutter *row, bool between)
{
    static const char *const glyphs[] = {" ", "│", "│", "│", "─", "└", "┌", "├",
                                         "─", "┘", "┐", "┤", "─", "┴", "┬", "┼"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int lane = listing->lanes; lane-- > 0;)
        g_string_append(text, glyphs[row->strokes[lane] & (between ? UP : 0xf)]);
    g_string_append(text, between ? "  " : row->is_target ? "> " : row->strokes[0] & RIGHT ? "─ " : "  ");
    write_text(listing, "36", text->str);
}

static json_int_t shown_address(const struct listing *listing, const json_t *instruction)
{
    return number_at(instruction, listing->style->relative_addresses ? "offset" : "address");
}

static void append_registers(GString *text, const json_t *instruction, const char *key)
{
    const json_t *names = json_object_get(instruction, key);
    g_string_append(text, key);
    for (size_t i = 0; i < json_array_size(names); i++)
        g_string_append_printf(text, " %s", json_string_value(json_array_get(names, i)));
    if (json_array_size(names) == 0)
        g_string_append(text, " none");
}

static void append_relations(GString *text, const json_t *relations, size_t index, const char *verb)
{
    for (size_t i = 0; i < json_array_size(relations); i++) {
        const json_t *relation = json_array_get(relations, i);
        if ((size_t)number_at(relation, "index") == index)
            g_string_append_printf(text, "  <-- %s %s", verb, text_at(relation, "register"));
    }
}

/* What an instruction has to do with the selected one. */
static void write_relations(const struct listing *listing, size_t index)
{
    const json_t *selection = json_object_get(listing->annotation, "selection");
    if (!selection)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    if ((size_t)number_at(selection, "index") == index) {
        const json_t *instruction = json_array_get(listing->instructions, index);
        append_registers(g_string_append(text, "  <== "), instruction, "reads");
        append_registers(g_string_append(text, "; "), instruction, "writes");
    } else {
        append_relations(text, json_object_get(selection, "sources"), index, "feeds");
        append_relations(text, json_object_get(selection, "users"), index, "uses");
    }
    if (text->len > 0)
        write_text(listing, "1;33", text->str);
}

static void write_instruction(const struct listing *listing, size_t index)
{
    const json_t *instruction = json_array_get(listing->instructions, index);
    const char *sign = listing->style->relative_addresses ? "+" : "";
    g_autofree char *address =
        g_strdup_printf("%s%0*llx  ", sign, listing->address_width, shown_address(listing, instruction));
    write_text(listing, FAINT, address);
    if (listing->style->bytes)
        g_string_append_printf(listing->out, "%-*s  ", listing->bytes_width, text_at(instruction, "bytes"));
    if (json_object_get(instruction, "latency"))
        g_string_append_printf(listing->out, "lat %-3lld tp %-5.2f ", number_at(instruction, "latency"),
                               json_number_value(json_object_get(instruction, "throughput")));
    else if (listing->timed)
        g_string_append_printf(listing->out, "%-17s", "");
    const char *target = text_at(json_object_get(instruction, "target"), "function");
    const char *relative =
        listing->style->relative_addresses ? text_at(instruction, "relative_operands") : NULL;
    const char *operands = relative ? relative : text_at(instruction, "operands");
    g_string_append_printf(listing->out, "%-7s %s", text_at(instruction, "mnemonic"), operands);
    g_autofree char *bracketed = target ? g_strdup_printf("%s<%s>", *operands ? " " : "", target) : NULL;
    if (bracketed)
        write_text(listing, "32", bracketed);
    write_relations(listing, index);
}

/* The text of an instruction's line if that is at hand, or else its file and number. */
static int write_location(const struct listing *listing, const json_t *instruction, int max_width)
{
    const char *file = text_at(instruction, "file");
    const json_t *line =
        g_hash_table_lookup(listing->lines, GSIZE_TO_POINTER(number_at(instruction, "line")));
    if (listing->style->source && json_object_get(line, "text") &&
        g_strcmp0(file, text_at(listing->source, "path")) == 0)
        return (int)strlen("12345  ") + write_source(listing, line, max_width - (int)strlen("12345  "));
    g_autofree char *name = g_path_get_basename(file);
    g_autofree char *place = g_strdup_printf("%s:%lld", name, number_at(instruction, "line"));
    write_text(listing, FAINT, place);
    return (int)mp_text_width(place);
}

static void write_assembly_row(const struct listing *listing, size_t index, const struct gutter *gutter)
{
    const json_t *instruction = json_array_get(listing->instructions, index);
    const json_t *before = json_array_get(listing->instructions, index - 1);
    const char *label = text_at(instruction, "label");
    bool new_line = text_at(instruction, "file") &&
                    (label || number_at(before, "line") != number_at(instruction, "line") ||
                     g_strcmp0(text_at(before, "file"), text_at(instruction, "file")) != 0);
    bool beside = listing->style->side_by_side;
    if (label) {
        write_cost(listing, NULL);
        g_string_append_printf(listing->out, "%*s", beside ? SOURCE_PANE_WIDTH + 1 : 0, "");
        write_gutter(listing, gutter, true);
        write_text(listing, BOLD, label);
        g_string_append_c(listing->out, ':');
        end_row(listing);
    }
    if (new_line && !beside) {
        write_cost(listing, NULL);
        write_gutter(listing, gutter, true);
        write_location(listing, instruction, INT_MAX);
        end_row(listing);
    }
    write_cost(listing, instruction);
    if (beside) {
        int width = new_line ? write_location(listing, instruction, SOURCE_PANE_WIDTH) : 0;
        g_string_append_printf(listing->out, "%*s ", MAX(SOURCE_PANE_WIDTH - width, 0), "");
    }
    write_gutter(listing, gutter, false);
    write_instruction(listing, index);
    end_row(listing);
}

static void write_assembly_view(struct listing *listing)
{
    size_t i = 0;
    json_t *each = NULL;
    json_array_foreach(json_object_get(listing->source, "lines"), i, each)
        g_hash_table_insert(listing->lines, GSIZE_TO_POINTER(number_at(each, "line")), each);
    json_array_foreach(listing->instructions, i, each)
    {
        listing->address_width =
            MAX(listing->address_width, (int)(g_bit_storage(shown_address(listing, each)) + 3) / 4);
        listing->bytes_width = MAX(listing->bytes_width, (int)strlen(text_at(each, "bytes")));
        listing->timed |= json_object_get(each, "latency") != NULL;
    }
    g_autofree struct gutter *gutters = draw_arrows(listing);
    for (i = 0; i < json_array_size(listing->instructions); i++)
        write_assembly_row(listing, i, &gutters[i]);
}

char *mp_annotation_text(const json_t *annotation, const struct mp_listing_style *style)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(all_columns); i++) {
        if (amount_of(annotation, &all_columns[i]))
            g_ptr_array_add(columns, (void *)&all_columns[i]);
    }
    struct listing listing = {
        .annotation = annotation,
        .source = json_object_get(annotation, "source"),
        .instructions = json_object_get(annotation, "instructions"),
        .style = style,
        .out = g_string_new(NULL),
        .columns = columns,
        .lines = lines,
        .lanes = (int)MIN(number_at(annotation, "lanes"), MAX_DRAWN_LANES),
    };
    write_heading(&listing);
    if (json_array_size(listing.instructions) > 0)
        write_assembly_view(&listing);
    else
        write_source_view(&listing);
    return g_string_free(listing.out, FALSE);
}
