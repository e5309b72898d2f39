/*
 * The paths of a root search, folded into a tree in which like paths are one. Blocks are alike if they have
 * the same type or, without one, the same allocating function. A path that keeps taking the same steps, as
 * down a list, stays at one node.
 */
#ifndef MP_ANALYSIS_PATH_TREE_H
#define MP_ANALYSIS_PATH_TREE_H

#include "query/analysis/root_paths.h"
#include "query/analysis/root_search.h"

typedef struct mp_path_tree mp_path_tree;

/* The graph needs every column but its holders. Strings go into `text`, and failures, also later, to `error`.
 */
mp_path_tree *mp_path_tree_new(sqlite3 *db, int64_t snapshot_id, const mp_stored_graph *graph,
                               const mp_root_search *search, GStringChunk *text, GError **error);
void mp_path_tree_free(mp_path_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_path_tree, mp_path_tree_free)

/* Adds the path that ends in the visit `last`. Returns its node; those count from 1. */
uint32_t mp_path_tree_add(mp_path_tree *tree, uint32_t last);

/* Sets the kind, the chain and the cycle. Call it after the last path has been added. */
void mp_path_tree_describe(const mp_path_tree *tree, uint32_t node, struct mp_root_path *path);

#endif
