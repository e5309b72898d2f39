/* Small charts in block characters. */
#ifndef MP_CLI_CHART_H
#define MP_CLI_CHART_H

#include "query/analysis/heap_totals.h"
#include "query/text/rows.h"

/* Writes a cell with a bar whose length is `share` of the widest. Anything above 0 shows. */
void mp_rows_bar(struct mp_rows *rows, double share);

/* Plots the chosen blocks over the window, after a blank line. `totals` is of that scope. */
void mp_print_heap_chart(const mp_scope *scope, const mp_heap_totals *totals);

#endif
