/* What the formats that hold a call tree share. */
#ifndef MP_EXPORT_TREE_H
#define MP_EXPORT_TREE_H

#include "query/analysis/call_tree.h"
#include "query/export/export.h"

/* The export's measure, from the outermost frames inwards. */
mp_call_tree *mp_export_tree(const struct mp_export *export, GError **error);

/* The next node in depth-first order, or NULL. `depth` follows along; it is 0 at the root. */
const struct mp_call_node *mp_call_node_next(const struct mp_call_node *node, int *depth);

#endif
