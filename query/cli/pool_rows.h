/* Pools and the heap's totals, as several commands print them. */
#ifndef MP_CLI_POOL_ROWS_H
#define MP_CLI_POOL_ROWS_H

#include "query/analysis/heap_totals.h"
#include "query/cli/command.h"

/* `pools` is from mp_pool_totals. */
void mp_print_pools(const struct mp_invocation *call, const GArray *pools);

/* Whether a table needs a column for what is unfreed, beside what is live. */
bool mp_pools_differ_in_unfreed(const GArray *pools);

/* A line with what is live, and unfreed if that differs; and one for tracked blocks if there are any. */
void mp_say_live(const mp_heap_totals *totals);

/* In a table, the name says if the pool has tracked blocks. */
void mp_rows_pool_name(struct mp_rows *rows, enum mp_format format, const struct mp_pool_total *pool);

/* Its bytes, or that they are unknown. */
void mp_rows_peak(struct mp_rows *rows, enum mp_format format, const struct mp_peak *peak);

/* Two cells: the bytes and the count. */
void mp_rows_amount(struct mp_rows *rows, struct mp_amount amount);

#endif
