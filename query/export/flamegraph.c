/* A flame graph as one SVG file. It reads without scripts; flamegraph.js adds zoom and search. */
#include "query/analysis/capture_facts.h"
#include "query/analysis/numbers.h"
#include "query/export/tree.h"
#include "query/text/units.h"

extern const char mp_flamegraph_js[];

enum {
    MAX_BOXES = 20000, /* browsers crawl with many more */
    ROW_PIXELS = 18,
    TITLE_PIXELS = 64,
    MIN_LABELLED_PERCENT = 1,
};

static const char *const captions[] = {
    [MP_MEASURE_BYTES] = "Bytes allocated",   [MP_MEASURE_COUNT] = "Allocations",
    [MP_MEASURE_LIVE] = "Bytes live",         [MP_MEASURE_UNFREED] = "Bytes never freed",
    [MP_MEASURE_LOST] = "Bytes lost",         [MP_MEASURE_LEAKED] = "Bytes leaked",
    [MP_MEASURE_PEAK] = "Bytes at the peak",  [MP_MEASURE_FREED] = "Bytes freed",
    [MP_MEASURE_RETAINED] = "Bytes retained", [MP_MEASURE_CPU] = "CPU samples",
};

static const char style[] = "text, input { font: 12px system-ui, sans-serif; fill: #1c2128 }\n"
                            "#title { font-size: 16px; font-weight: 600 }\n"
                            ".note, #details { fill: #57606a }\n"
                            ".box { cursor: pointer }\n"
                            ".box rect { stroke: #fff; stroke-width: 1 }\n"
                            ".box:hover rect { stroke: #1c2128; stroke-width: 2 }\n"
                            ".narrow text, .away { display: none }\n"
                            ".above rect { opacity: 0.45 }\n"
                            ".match rect { fill: #e59cf5 }\n"
                            "input { box-sizing: border-box; width: 100%; height: 100% }\n";

struct graph {
    const struct mp_export *export;
    const struct mp_call_node *root;
    int64_t omitted_value; /* nodes of this value or less get no box */
    int row_count;
};

static char *escape(const char *text)
{
    g_autofree char *printable = mp_printable(text);
    return g_markup_escape_text(printable, -1);
}

static int largest_first(const void *left, const void *right)
{
    return MP_COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

static void choose_boxes(struct graph *graph)
{
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(int64_t));
    int depth = 0;
    for (const struct mp_call_node *node = graph->root; node; node = mp_call_node_next(node, &depth))
        g_array_append_vals(values, &node->value, 1);
    if (values->len > MAX_BOXES) {
        g_array_sort(values, largest_first);
        graph->omitted_value = g_array_index(values, int64_t, MAX_BOXES);
    }
    graph->row_count = 1;
    for (const struct mp_call_node *node = graph->root; node; node = mp_call_node_next(node, &depth)) {
        if (node->value > graph->omitted_value)
            graph->row_count = MAX(graph->row_count, depth + 1);
    }
}

static char *describe(enum mp_measure measure, int64_t value)
{
    if (!mp_measure_is_bytes(measure))
        return g_strdup_printf("%s %s%s", mp_count(value).text,
                               measure == MP_MEASURE_CPU ? "sample" : "allocation", mp_plural(value));
    if (value < 1024)
        return g_strdup_printf("%s byte%s", mp_count(value).text, mp_plural(value));
    return g_strdup_printf("%s bytes, %s", mp_count(value).text, mp_bytes(value).text);
}

/* Greens for memory and oranges for time, varied by name so that a function keeps its colour. */
static unsigned color_for(enum mp_measure measure, const char *name)
{
    unsigned hash = g_str_hash(name) * 2654435761U;
    unsigned first = (hash >> 24) % 60, second = (hash >> 16 & 0xff) % 70;
    if (measure == MP_MEASURE_CPU)
        return 0xfa0000 | (160 + first) << 8 | (80 + second);
    return (110 + first) << 16 | (200 + first / 2) << 8 | (150 + second);
}

/* A nested svg element cuts its text off at its edge. */
static void write_box(const struct graph *graph, const struct mp_call_node *node, int depth, int64_t offset,
                      int y)
{
    enum mp_measure measure = graph->export->measure;
    double percent_each = 100.0 / (double)MAX(graph->root->value, 1);
    double percent = depth == 0 ? 100 : (double)node->value * percent_each;
    g_autofree char *name = escape(depth == 0 ? "all" : node->frame->function);
    g_autofree char *amount = describe(measure, node->value);
    fprintf(graph->export->out,
            "<svg class=\"box%s\" x=\"%.4f%%\" y=\"%d\" width=\"%.4f%%\" height=\"%d\" data-depth=\"%d\""
            " data-offset=\"%" G_GINT64_FORMAT "\" data-value=\"%" G_GINT64_FORMAT "\">"
            "<title>%s (%s, %.2f%%)</title><rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>"
            "<text x=\"4\" y=\"13\">%s</text></svg>\n",
            percent < MIN_LABELLED_PERCENT ? " narrow" : "", (double)offset * percent_each,
            y + depth * ROW_PIXELS, percent, ROW_PIXELS, depth, offset, node->value, name, amount, percent,
            color_for(measure, name), name);
}

static void write_boxes(const struct graph *graph, int y)
{
    int64_t *offsets = g_new0(int64_t, graph->row_count + 1); /* of the next box in each row */
    int depth = 0;
    for (const struct mp_call_node *node = graph->root; node; node = mp_call_node_next(node, &depth)) {
        if (depth > 0 && node->value <= graph->omitted_value)
            continue;
        write_box(graph, node, depth, offsets[depth], y);
        offsets[depth + 1] = offsets[depth];
        mp_add(&offsets[depth], node->value);
    }
    g_free(offsets);
}

static GPtrArray *gather_notes(const struct graph *graph, GError **error)
{
    GPtrArray *notes = mp_export_remarks(graph->export, error);
    if (graph->omitted_value > 0) {
        g_autofree char *amount = describe(graph->export->measure, graph->omitted_value);
        g_ptr_array_add(notes,
                        g_strdup_printf("calls of up to %s count in their callers but have no box", amount));
    }
    if (graph->root->value == 0)
        g_ptr_array_add(notes, g_strdup("there is nothing of this measure"));
    return notes;
}

void mp_export_flamegraph(const struct mp_export *export, GError **error)
{
    g_autoptr(mp_call_tree) tree = mp_export_tree(export, error);
    if (!tree)
        return;
    struct graph graph = {.export = export, .root = mp_call_tree_root(tree)};
    choose_boxes(&graph);
    g_autoptr(GPtrArray) notes = gather_notes(&graph, error);
    g_autofree char *command = mp_capture_command(export->scope->db, 80, error);
    g_autofree char *title = escape(command);
    int boxes_y = TITLE_PIXELS + (int)notes->len * ROW_PIXELS;

    fprintf(
        export->out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%d\">\n<style>\n%s</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<svg width=\"78%%\"><text id=\"title\" x=\"8\" y=\"24\">%s%s: %s</text></svg>\n"
        "<foreignObject x=\"79%%\" y=\"6\" width=\"20%%\" height=\"26\">"
        "<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" placeholder=\"Search\""
        " aria-label=\"Search functions\"/></foreignObject>\n"
        "<text id=\"details\" x=\"8\" y=\"%d\">Click a box to zoom in, and press Escape to zoom "
        "out.</text>\n",
        boxes_y + (graph.row_count + 1) * ROW_PIXELS, style, captions[export->measure],
        mp_scope_is_everything(export->scope) ? "" : " (filtered)", title, boxes_y - ROW_PIXELS / 2);
    for (guint i = 0; i < notes->len; i++) {
        g_autofree char *note = escape(notes->pdata[i]);
        fprintf(export->out, "<text class=\"note\" x=\"8\" y=\"%d\">Note: %s.</text>\n",
                TITLE_PIXELS + ((int)i - 1) * ROW_PIXELS + ROW_PIXELS / 2, note);
    }
    write_boxes(&graph, boxes_y);
    fprintf(export->out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", mp_flamegraph_js);
}
