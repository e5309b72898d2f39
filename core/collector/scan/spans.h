/* Arrays of struct mp_span, as sets of addresses. */
#ifndef MP_SCAN_SPANS_H
#define MP_SCAN_SPANS_H

#include "core/collector/memory/remote.h"

static inline bool mp_span_has(struct mp_span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

static inline struct mp_span mp_spans_at(const GArray *spans, guint index)
{
    return g_array_index(spans, struct mp_span, index);
}

GArray *mp_spans_new(void);

/* An empty span is left out. */
void mp_spans_add(GArray *spans, uint64_t start, uint64_t end);

/* Sorts them and joins those that overlap, as the functions below need. */
void mp_spans_merge(GArray *spans);

/* The index of the first that ends after `address`, or their number. */
guint mp_spans_search(const GArray *spans, uint64_t address);

/* Appends to `parts` what they have in common with `span`. */
void mp_spans_add_overlaps(GArray *parts, const GArray *spans, struct mp_span span);

bool mp_spans_have(const GArray *spans, uint64_t address);

/* Moves the first part of `rest` that lies in none of them to `part`. False if there is none left. */
bool mp_spans_take_outside(const GArray *spans, struct mp_span *rest, struct mp_span *part);

#endif
