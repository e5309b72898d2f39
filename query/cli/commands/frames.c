#include "query/analysis/frames.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/site_names.h"
#include "query/analysis/window.h"
#include "query/analysis/zone_calls.h"
#include "query/cli/chart.h"
#include "query/cli/sections.h"
#include "query/cli/site_list.h"

enum { BUCKETS = 10, SLOWEST_FRAMES = 5, ZONES_OF_A_FRAME = 3, WARMUP_UNSET = G_MININT };

static struct {
    char *set, *show;
    int warmup;
} typed = {.warmup = WARMUP_UNSET};

static const GOptionEntry options[] = {
    {"set", 0, 0, G_OPTION_ARG_FILENAME, &typed.set, "A named frame set, not the main one", "NAME"},
    {"show", 0, 0, G_OPTION_ARG_FILENAME, &typed.show,
     "One part alone: list, distribution, slowest, steady or recurring", "PART"},
    {"warmup", 0, 0, G_OPTION_ARG_INT, &typed.warmup, "Frames of warm-up; by default the first tenth", "N"},
    {0},
};

struct answer {
    const struct mp_invocation *call;
    const mp_frames *frames;
    GArray *by_duration; /* the same frames, the fastest first */
};

#define FRAME_COLUMNS "frame", "start_ns", "duration_ns", "alloc_count", "alloc_bytes"

static void write_frame(struct mp_rows *rows, const struct mp_frame *frame)
{
    mp_rows_integer(rows, frame->number);
    mp_rows_integer(rows, frame->start_ns);
    mp_rows_integer(rows, frame->duration_ns);
    mp_rows_integer(rows, frame->allocated.count);
    mp_rows_integer(rows, frame->allocated.bytes);
}

static void print_list(const struct answer *answer, GError **error G_GNUC_UNUSED)
{
    const GArray *frames = answer->frames->rows;
    struct mp_rows *rows = mp_rows_begin(stdout, answer->call->format, MP_COLUMNS(FRAME_COLUMNS));
    for (guint i = 0; i < MIN(frames->len, answer->call->limit); i++)
        write_frame(rows, &g_array_index(frames, struct mp_frame, i));
    mp_rows_end(rows);
    mp_say_omitted(answer->call, frames->len, "frame");
}

static int64_t duration_at(const struct answer *answer, int64_t rank)
{
    return g_array_index(answer->by_duration, struct mp_frame, rank - 1).duration_ns;
}

/* Each bucket is wider than the last by the same factor, so that a few hitches do not squeeze the rest. */
static void print_distribution(const struct answer *answer, GError **error G_GNUC_UNUSED)
{
    bool is_table = answer->call->format == MP_FORMAT_TABLE;
    struct mp_rows *rows = mp_rows_begin(
        stdout, answer->call->format, MP_COLUMNS("min_ns", "max_ns", "count", "share", is_table ? "" : NULL));
    int64_t count = answer->by_duration->len, counted = 0;
    int64_t from_ns = count > 0 ? MAX(duration_at(answer, 1), 1) : 1;
    for (int left = (int)MIN(BUCKETS, count); counted < count; left--) {
        int64_t slowest_ns = duration_at(answer, count), before = counted;
        int64_t to_ns =
            left > 1 ? llround((double)from_ns * pow(mp_share(slowest_ns, from_ns), 1.0 / left)) : slowest_ns;
        while (counted < count && duration_at(answer, counted + 1) <= to_ns)
            counted++;
        mp_rows_integer(rows, from_ns);
        mp_rows_integer(rows, to_ns);
        mp_rows_integer(rows, counted - before);
        mp_rows_real(rows, mp_share(counted - before, count));
        if (is_table)
            mp_rows_bar(rows, mp_share(counted - before, count));
        from_ns = to_ns + (to_ns < INT64_MAX);
    }
    mp_rows_end(rows);
}

static void write_busiest_zones(struct mp_rows *rows, const mp_scope *scope, const mp_zone_nodes *nodes,
                                GError **error)
{
    g_autoptr(GArray) times = mp_zone_self_times(scope, nodes, error);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(times->len, ZONES_OF_A_FRAME); i++) {
        const struct mp_zone_self_time *time = &g_array_index(times, struct mp_zone_self_time, i);
        g_string_append_printf(text, "%s%s %s", i > 0 ? ", " : "", time->zone->label,
                               mp_duration(time->self_ns).text);
    }
    mp_rows_text(rows, text->str);
}

static void write_largest_site(struct mp_rows *rows, const mp_scope *scope, mp_site_names *names,
                               enum mp_stack_style style, GError **error)
{
    g_autoptr(GArray) totals = mp_site_totals(scope, MP_MEASURE_BYTES, error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (totals && totals->len > 0) {
        const struct mp_stack_total *largest = &g_array_index(totals, struct mp_stack_total, 0);
        const char *function = mp_site_names_get(names, 0, largest->stack_id, error).function;
        mp_append_function(text, function ? function : "[no stack]", style);
        if (largest->tracked)
            g_string_append(text, " (tracked)");
        g_string_append_printf(text, " %s", mp_bytes(largest->bytes).text);
    }
    mp_rows_text(rows, text->str);
}

static void print_slowest(const struct answer *answer, GError **error)
{
    const GArray *sorted = answer->by_duration;
    g_autoptr(mp_site_names) names = mp_site_names_open(answer->call->db, error);
    g_autoptr(mp_zone_nodes) nodes = mp_zone_nodes_read(answer->call->db, error);
    struct mp_rows *rows = mp_rows_begin(stdout, answer->call->format,
                                         MP_COLUMNS(FRAME_COLUMNS, "largest_site", "zones_by_self_time"));
    for (guint i = 0; i < MIN(sorted->len, answer->call->limit) && !*error; i++) {
        const struct mp_frame *frame = &g_array_index(sorted, struct mp_frame, sorted->len - 1 - i);
        mp_scope scope = mp_frame_scope(answer->frames, frame);
        write_frame(rows, frame);
        write_largest_site(rows, &scope, names, answer->call->stack_style, error);
        write_busiest_zones(rows, &scope, nodes, error);
    }
    mp_rows_end(rows);
}

static guint choose_warmup(const struct answer *answer, GError **error)
{
    const GArray *frames = answer->frames->rows;
    guint warmup = typed.warmup >= 0 ? (guint)typed.warmup : frames->len > 1 ? MAX(frames->len / 10, 1) : 0;
    if (warmup > 0 && warmup >= frames->len)
        mp_fail(error, "a warm-up of %u leaves none of the %u frames", warmup, frames->len);
    return warmup;
}

/* Rows name the callers through which their sites came from the frame at `first` on, and not at the start. */
static mp_site_list *begin_sites(const struct answer *answer, guint first, mp_scope *scope,
                                 const char *const *columns, GError **error)
{
    *scope = mp_frames_scope_from(answer->frames, first);
    struct mp_invocation call = *answer->call;
    call.scope = scope;
    mp_site_list *list = mp_site_list_begin(&call, columns, error);
    mp_site_list_weigh(list, MP_MEASURE_COUNT);
    return list;
}

static void print_steady(const struct answer *answer, GError **error)
{
    guint warmup = choose_warmup(answer, error);
    g_autoptr(GArray) sites = mp_steady_sites(answer->frames, warmup, error);
    if (*error)
        return;
    if (answer->call->format == MP_FORMAT_TABLE) {
        mp_say(MP_STYLE_HEADING, "%s in every frame after a warm-up of %u",
               sites->len ? "Allocating" : "No site allocates", warmup);
        if (sites->len == 0)
            return;
    }
    mp_scope scope;
    mp_site_list *list = begin_sites(answer, mp_first_recent_frame(answer->frames, warmup), &scope,
                                     MP_COLUMNS("count_per_frame", "bytes_per_frame"), error);
    for (guint i = 0; i < MIN(sites->len, answer->call->limit); i++) {
        const struct mp_steady_site *site = &g_array_index(sites, struct mp_steady_site, i);
        mp_rows_real(list->rows, site->count_per_frame);
        mp_rows_real(list->rows, site->bytes_per_frame);
        mp_site_list_add(list, site->pool_id, site->stack_id);
    }
    mp_site_list_end(list);
    mp_say_omitted(answer->call, sites->len, "site");
}

static void write_pattern(struct mp_rows *rows, guint period)
{
    static const char *const endings[] = {"th", "st", "nd", "rd"};
    guint last_digit = period % 100 / 10 == 1 ? 0 : period % 10;
    g_autofree char *every =
        g_strdup_printf("every %u%s", period, endings[last_digit < G_N_ELEMENTS(endings) ? last_digit : 0]);
    mp_rows_text(rows, period ? every : "most");
}

static void print_recurring(const struct answer *answer, GError **error)
{
    guint warmup = choose_warmup(answer, error), count = answer->frames->rows->len - warmup;
    g_autoptr(GArray) sites = mp_recurring_sites(answer->frames, warmup, error);
    if (*error)
        return;
    bool is_table = answer->call->format == MP_FORMAT_TABLE;
    if (is_table) {
        mp_say(MP_STYLE_HEADING, "%s in most of the %s frames after a warm-up of %u, or in every nth",
               sites->len ? "Allocating" : "No other site allocates", mp_count(count).text, warmup);
        if (sites->len == 0)
            return;
    }
    mp_scope scope;
    mp_site_list *list = begin_sites(answer, warmup, &scope,
                                     MP_COLUMNS("pattern", "frame_share", "count_each_time",
                                                "bytes_each_time", is_table ? NULL : "period", "frame_count"),
                                     error);
    for (guint i = 0; i < MIN(sites->len, answer->call->limit); i++) {
        const struct mp_recurring_site *site = &g_array_index(sites, struct mp_recurring_site, i);
        write_pattern(list->rows, site->period);
        mp_rows_real(list->rows, mp_share(site->frame_count, count));
        mp_rows_real(list->rows, mp_share(site->allocated.count, site->frame_count));
        mp_rows_real(list->rows, mp_share(site->allocated.bytes, site->frame_count));
        if (!is_table) {
            if (site->period)
                mp_rows_integer(list->rows, site->period);
            else
                mp_rows_null(list->rows);
            mp_rows_integer(list->rows, site->frame_count);
        }
        mp_site_list_add(list, site->pool_id, site->stack_id);
    }
    mp_site_list_end(list);
    mp_say_omitted(answer->call, sites->len, "site");
}

static int fewest_allocations_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_frame *)left)->allocated.count,
                      ((const struct mp_frame *)right)->allocated.count);
}

static void say_summary(const struct answer *answer, GError **error)
{
    int64_t count = answer->by_duration->len, total_ns = 0;
    struct mp_amount allocated = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        const struct mp_frame *frame = &g_array_index(answer->by_duration, struct mp_frame, i);
        mp_add(&total_ns, frame->duration_ns);
        mp_amount_add(&allocated, frame->allocated);
    }
    mp_say(MP_STYLE_HEADING, "%s frame%s: mean %s, median %s, p90 %s, p99 %s, slowest %s",
           mp_count(count).text, mp_plural(count), mp_duration(total_ns / count).text,
           mp_duration(duration_at(answer, mp_percentile_rank(count, 50))).text,
           mp_duration(duration_at(answer, mp_percentile_rank(count, 90))).text,
           mp_duration(duration_at(answer, mp_percentile_rank(count, 99))).text,
           mp_duration(duration_at(answer, count)).text);
    bool has_tracked = !answer->call->scope->untracked && mp_capture_has_tracked(answer->call->db, error);
    mp_say(MP_STYLE_PLAIN, "The mean frame makes %.1f allocations, of %s in all%s.",
           mp_share(allocated.count, count), mp_bytes(allocated.bytes / count).text,
           has_tracked ? ", tracked blocks included" : "");
    g_autoptr(GArray) counts = g_array_copy(answer->by_duration);
    g_array_sort(counts, fewest_allocations_first);
    struct mp_amount median =
        g_array_index(counts, struct mp_frame, mp_percentile_rank(count, 50) - 1).allocated;
    mp_say(MP_STYLE_PLAIN, "The median one makes %s, of %s.", mp_count(median.count).text,
           mp_bytes(median.bytes).text);
    g_autofree char *sources = typed.set ? NULL : mp_frame_sources(answer->frames, error);
    if (sources)
        mp_say(MP_STYLE_PLAIN, "Frames end at %s.", sources);
}

static void print_overview(const struct answer *answer, GError **error)
{
    if (answer->by_duration->len == 0 && mp_scope_is_everything(answer->call->scope)) {
        g_autofree char *reason = mp_why_no_frames(answer->call->db, error);
        mp_say(MP_STYLE_PLAIN, "The main frame set is empty: %s.", reason);
    } else if (answer->by_duration->len == 0) {
        mp_say(MP_STYLE_PLAIN, "No frame passes the filters.");
    } else {
        struct mp_invocation call = *answer->call;
        struct answer part = {&call, answer->frames, answer->by_duration};
        say_summary(answer, error);
        putchar('\n');
        print_distribution(answer, error);
        mp_say_heading("Slowest frames (zones --frames N and top --frames N explain one)");
        call.limit = MIN(answer->call->limit, SLOWEST_FRAMES);
        print_slowest(&part, error);
        putchar('\n');
        print_steady(answer, error);
        putchar('\n');
        print_recurring(answer, error);
        if (mp_capture_facts_read(call.db, error).sample_bytes > 0)
            mp_say(MP_STYLE_FAINT, "Sites may be missing from both lists: a frame counts only if a block of "
                                   "theirs was sampled in it.");
    }
    g_autofree char *sets = typed.set ? NULL : mp_frame_set_names(answer->call->db, error);
    if (sets)
        mp_say(MP_STYLE_FAINT, "Named frame sets, for --set: %s", sets);
}

static int fastest_first(const void *left, const void *right)
{
    return MP_COMPARE(((const struct mp_frame *)left)->duration_ns,
                      ((const struct mp_frame *)right)->duration_ns);
}

static enum mp_status run_frames(const struct mp_invocation *call, GError **error)
{
    static const struct {
        const char *name;
        void (*print)(const struct answer *answer, GError **error);
    } parts[] = {{"list", print_list},
                 {"distribution", print_distribution},
                 {"slowest", print_slowest},
                 {"steady", print_steady},
                 {"recurring", print_recurring}};
    size_t part = 0;
    while (typed.show && part < G_N_ELEMENTS(parts) && g_ascii_strcasecmp(typed.show, parts[part].name) != 0)
        part++;
    if (part == G_N_ELEMENTS(parts))
        mp_fail(error, "unknown part '%s': choose list, distribution, slowest, steady or recurring",
                typed.show);
    if (typed.warmup < 0 && typed.warmup != WARMUP_UNSET)
        mp_fail(error, "--warmup cannot be negative");
    if (*error)
        return MP_STATUS_ERROR;
    g_autoptr(mp_frames) frames = mp_frames_read(call->scope, typed.set, error);
    if (!frames)
        return MP_STATUS_ERROR;
    g_autoptr(GArray) by_duration = g_array_copy(frames->rows);
    g_array_sort(by_duration, fastest_first);
    struct answer answer = {call, frames, by_duration};
    if (typed.show || call->format != MP_FORMAT_TABLE)
        parts[part].print(&answer, error);
    else
        print_overview(&answer, error);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_frames = {
    .name = "frames",
    .operands = "FILE",
    .summary = "Show frame times, the slowest frames, and who allocates in frame after frame",
    .description = "CSV and JSON list every frame, unless --show chooses another part.",
    .example = "memprof frames app.db\nmemprof frames app.db --set physics --show steady --warmup 60",
    .options = options,
    .traits = MP_ANALYSIS | MP_PRINTS_STACKS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_frames,
};
