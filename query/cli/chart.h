/* Small charts in block characters. */
#ifndef MP_CLI_CHART_H
#define MP_CLI_CHART_H

#include "query/analysis/scope.h"
#include "query/text/rows.h"

/* Writes a cell with a bar whose length is `share` of the widest. Anything above 0 shows. */
void mp_rows_bar(struct mp_rows *rows, double share);

/* Plots the heap, or one chosen pool, over the window. Prints nothing if the timeline cannot show the scope.
 */
void mp_print_heap_chart(const mp_scope *scope, GError **error);

#endif
