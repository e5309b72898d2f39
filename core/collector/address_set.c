#include "core/collector/address_set.h"

static struct mp_span *span_at(const GArray *set, guint index)
{
    return &g_array_index(set, struct mp_span, index);
}

GArray *mp_address_set_new(void)
{
    return g_array_new(false, false, sizeof(struct mp_span));
}

void mp_address_set_add(GArray *set, struct mp_span span)
{
    if (span.start >= span.end)
        return;
    struct mp_span *last = set->len ? span_at(set, set->len - 1) : NULL;
    if (last && span.start >= last->start && span.start <= last->end)
        last->end = MAX(last->end, span.end);
    else
        g_array_append_val(set, span);
}

void mp_address_set_add_all(GArray *set, const GArray *more)
{
    MP_SPANS_EACH (more, span)
        mp_address_set_add(set, *span);
}

static int lowest_first(const void *left, const void *right)
{
    uint64_t a = ((const struct mp_span *)left)->start, b = ((const struct mp_span *)right)->start;
    return (a > b) - (a < b);
}

void mp_address_set_sort(GArray *set)
{
    g_array_sort(set, lowest_first);
    g_autoptr(GArray) spans = g_array_copy(set);
    g_array_set_size(set, 0);
    mp_address_set_add_all(set, spans);
}

uint64_t mp_address_set_bytes(const GArray *set)
{
    return mp_address_set_bytes_in(set, (struct mp_span){0, UINT64_MAX});
}

/* The index of the first span that ends after `address`. */
static guint first_from(const GArray *set, uint64_t address)
{
    guint index = 0;
    for (guint end = set->len; index < end;) {
        guint middle = index + (end - index) / 2;
        if (span_at(set, middle)->end <= address)
            index = middle + 1;
        else
            end = middle;
    }
    return index;
}

uint64_t mp_address_set_bytes_in(const GArray *set, struct mp_span span)
{
    uint64_t bytes = 0;
    for (guint i = first_from(set, span.start); i < set->len && span_at(set, i)->start < span.end; i++)
        bytes += MIN(span_at(set, i)->end, span.end) - MAX(span_at(set, i)->start, span.start);
    return bytes;
}

GArray *mp_address_set_take(GArray *set, const GArray *chosen)
{
    GArray *taken = mp_address_set_new();
    g_autoptr(GArray) spans = g_array_copy(set);
    g_array_set_size(set, 0);
    MP_SPANS_EACH (spans, span) {
        uint64_t next = span->start;
        for (guint i = first_from(chosen, next); i < chosen->len && span_at(chosen, i)->start < span->end;
             i++) {
            struct mp_span part = {MAX(span_at(chosen, i)->start, next),
                                   MIN(span_at(chosen, i)->end, span->end)};
            mp_address_set_add(set, (struct mp_span){next, part.start});
            mp_address_set_add(taken, part);
            next = part.end;
        }
        mp_address_set_add(set, (struct mp_span){next, span->end});
    }
    return taken;
}

uint64_t mp_address_set_remove(GArray *set, const GArray *chosen)
{
    g_autoptr(GArray) taken = mp_address_set_take(set, chosen);
    return mp_address_set_bytes(taken);
}
