/* A tree of holders as rows: drawn and pruned in a table, and whole in CSV and JSON. */
#ifndef MP_CLI_HOLDER_ROWS_H
#define MP_CLI_HOLDER_ROWS_H

#include "query/analysis/holder_tree.h"
#include "query/cli/site_list.h"

/* The limit counts the children of each holder. With MP_STACK_ONE_LINE it draws only the roots. */
void mp_print_holder_table(const struct mp_invocation *call, const mp_holder_tree *tree, GError **error);

/* For CSV and JSON: one list takes the trees of all processes. */
mp_site_list *mp_holder_list_begin(const struct mp_invocation *call, GError **error);
void mp_holder_list_add(const struct mp_invocation *call, mp_site_list *list,
                        const struct mp_snapshot_info *snapshot, const mp_holder_tree *tree);

#endif
