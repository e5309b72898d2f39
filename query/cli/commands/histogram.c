#include "query/analysis/histogram.h"
#include "query/cli/chart.h"
#include "query/cli/command.h"

static char *by;

static const GOptionEntry options[] = {
    {"by", 0, 0, G_OPTION_ARG_FILENAME, &by, "Count allocations by size (the default) or lifetime",
     "size|lifetime"},
    {0},
};

static void print_histogram(const struct mp_invocation *call, const struct mp_histogram *histogram,
                            bool by_size)
{
    int first = MP_HISTOGRAM_BUCKETS, last = -1;
    int64_t count = histogram->never_freed.count, tallest = count;
    for (int i = 0; i < MP_HISTOGRAM_BUCKETS; i++) {
        if (histogram->buckets[i].count == 0)
            continue;
        first = MIN(first, i);
        last = i;
        tallest = MAX(tallest, histogram->buckets[i].count);
        mp_add(&count, histogram->buckets[i].count);
    }
    bool is_table = call->format == MP_FORMAT_TABLE;
    struct mp_rows *rows =
        mp_rows_begin(stdout, call->format,
                      MP_COLUMNS(by_size ? "min_size" : "min_ns", by_size ? "max_size" : "max_ns", "bytes",
                                 "count", "share", is_table ? "" : NULL));
    for (int i = MIN(first, last + 1); i <= last + (histogram->never_freed.count > 0); i++) {
        struct mp_amount amount = i <= last ? histogram->buckets[i] : histogram->never_freed;
        if (i <= last) {
            mp_rows_integer(rows, mp_bucket_min(i));
            mp_rows_integer(rows, mp_bucket_max(i));
        } else {
            mp_rows_text(rows, is_table ? "never freed" : NULL);
            mp_rows_null(rows);
        }
        mp_rows_integer(rows, amount.bytes);
        mp_rows_integer(rows, amount.count);
        mp_rows_real(rows, mp_share(amount.count, count));
        if (is_table)
            mp_rows_bar(rows, mp_share(amount.count, tallest));
    }
    mp_rows_end(rows);
}

static enum mp_status run_histogram(const struct mp_invocation *call, GError **error)
{
    struct mp_histogram histogram = {0};
    bool by_size = !by || g_ascii_strcasecmp(by, "size") == 0;
    if (!by_size && g_ascii_strcasecmp(by, "lifetime") != 0)
        mp_fail(error, "unknown histogram '%s': choose size or lifetime", by);
    else if ((by_size ? mp_size_histogram : mp_lifetime_histogram)(call->scope, &histogram, error))
        print_histogram(call, &histogram, by_size);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_histogram = {
    .name = "histogram",
    .operands = "FILE",
    .summary = "Show how the sizes or lifetimes of allocations are spread",
    .example = "memprof histogram app.db --pool vertex\nmemprof histogram app.db --by lifetime",
    .options = options,
    .traits = MP_OPENS_CAPTURE | MP_TAKES_FORMAT | MP_TAKES_FILTERS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_histogram,
};
