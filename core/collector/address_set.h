/* Sets of addresses, each a GArray of struct mp_span. Functions need them sorted, unless they say not. */
#ifndef MP_COLLECTOR_ADDRESS_SET_H
#define MP_COLLECTOR_ADDRESS_SET_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "wire/span.h"

GArray *mp_address_set_new(void);

#define MP_SPANS_EACH(set, span) \
    for (const struct mp_span *span = (const void *)(set)->data; \
         (set)->len && (span) != (const struct mp_span *)(set)->data + (set)->len; (span)++)

/* These two append, to any set. It stays sorted only if spans come in order of their starts. */
void mp_address_set_add(GArray *set, struct mp_span span);
void mp_address_set_add_all(GArray *set, const GArray *more);

/* Puts the spans in order, and joins those that overlap or touch. */
void mp_address_set_sort(GArray *set);

uint64_t mp_address_set_bytes(const GArray *set);
uint64_t mp_address_set_bytes_in(const GArray *set, struct mp_span span);

/* Moves the addresses that are also in `chosen` out of `set`, to a new set. */
GArray *mp_address_set_take(GArray *set, const GArray *chosen);

/* The same, but it returns only how many those were. */
uint64_t mp_address_set_remove(GArray *set, const GArray *chosen);

#endif
