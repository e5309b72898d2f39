#include "core/collector/scan/spans.h"

GArray *mp_spans_new(void)
{
    return g_array_new(false, false, sizeof(struct mp_span));
}

void mp_spans_add(GArray *spans, uint64_t start, uint64_t end)
{
    if (start < end)
        g_array_append_vals(spans, &(struct mp_span){start, end}, 1);
}

static int compare_starts(const void *left, const void *right)
{
    const struct mp_span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void mp_spans_merge(GArray *spans)
{
    g_array_sort(spans, compare_starts);
    struct mp_span *span = (struct mp_span *)spans->data;
    guint count = 0;
    for (guint i = 0; i < spans->len; i++) {
        if (count && span[i].start <= span[count - 1].end)
            span[count - 1].end = MAX(span[count - 1].end, span[i].end);
        else
            span[count++] = span[i];
    }
    g_array_set_size(spans, count);
}

guint mp_spans_search(const GArray *spans, uint64_t address)
{
    guint low = 0;
    for (guint high = spans->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (mp_spans_at(spans, middle).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void mp_spans_add_overlaps(GArray *parts, const GArray *spans, struct mp_span span)
{
    for (guint i = mp_spans_search(spans, span.start);
         i < spans->len && mp_spans_at(spans, i).start < span.end; i++)
        mp_spans_add(parts, MAX(mp_spans_at(spans, i).start, span.start),
                     MIN(mp_spans_at(spans, i).end, span.end));
}

bool mp_spans_have(const GArray *spans, uint64_t address)
{
    guint index = mp_spans_search(spans, address);
    return index < spans->len && mp_spans_at(spans, index).start <= address;
}

bool mp_spans_take_outside(const GArray *spans, struct mp_span *rest, struct mp_span *part)
{
    guint index = mp_spans_search(spans, rest->start);
    if (index < spans->len && mp_spans_at(spans, index).start <= rest->start)
        rest->start = mp_spans_at(spans, index++).end;
    *part = *rest;
    if (index < spans->len)
        part->end = MIN(part->end, mp_spans_at(spans, index).start);
    rest->start = part->end;
    return part->start < part->end;
}
