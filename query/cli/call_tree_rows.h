#ifndef MP_CLI_CALL_TREE_ROWS_H
#define MP_CLI_CALL_TREE_ROWS_H

#include "query/analysis/call_tree.h"
#include "query/cli/command.h"

/* Prints mp_caller_totals as a call tree. The limit counts the children of each node. */
void mp_print_call_tree(const struct mp_invocation *call, const GArray *totals, enum mp_measure measure,
                        enum mp_tree_direction direction, GError **error);

#endif
