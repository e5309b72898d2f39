/* Why blocks are alive: the shortest paths of pointers that lead to them, one from each of the nearest roots.
 */
#ifndef MP_ANALYSIS_ROOT_PATHS_H
#define MP_ANALYSIS_ROOT_PATHS_H

#include "core/store/leak_kind.h"
#include "query/analysis/snapshots.h"

/* A pointer, and the block that it leads to. A container's own links make no step. */
struct mp_path_link {
    /*
     * A root's name, or a member: "->next", "[]". Without one, the block's type or allocating function:
     * "->{make_entry}". A path without a root begins with "{Node}" or "{make_entry}".
     */
    const char *pointer;
    int64_t offset;      /* of a pointer that has no name, if it is always the same; otherwise -1 */
    const char *repeats; /* if such blocks lead to more of their kind: "(->left|->right)*"; otherwise "" */
    const char *type;    /* NULL if it is not known */
    int64_t pool_id, stack_id; /* where one such block was allocated */
};

struct mp_pointer_chain {
    GArray *links; /* struct mp_path_link, at least one */
    char *text;    /* all their pointers: "g_server.audit[]->pixels" */
};

/* Paths with the same names, through blocks of the same types or allocating functions. */
struct mp_root_path {
    enum mp_leak_kind kind;        /* of its first block; only a reachable one has a root */
    struct mp_pointer_chain chain; /* its last link is to the blocks that were asked about */
    struct mp_pointer_chain cycle; /* from a first block without a root back to it; NULLs if there is none */
    struct mp_amount amount;
    struct mp_amount shared; /* the part that another root leads to as well */
    int64_t example_id;      /* the allocation with the shortest path */
    uint64_t example_address;
};

typedef struct mp_root_paths {
    GArray *paths;           /* struct mp_root_path, largest first */
    int64_t path_count;      /* with those beyond the limit */
    struct mp_amount amount; /* of the blocks that were asked about, each once */
    struct mp_amount shared;
    GStringChunk *text; /* private */
} mp_root_paths;

/* One block, by its id or by any address in it. With neither, all the blocks that the scope chooses. */
struct mp_wanted_block {
    int64_t allocation_id;
    uint64_t address;
};

static inline bool mp_wants_one_block(struct mp_wanted_block wanted)
{
    return wanted.allocation_id || wanted.address;
}

/* At most `limit` paths; none if the snapshot has no such block. NULL after an error. */
mp_root_paths *mp_root_paths_find(const mp_scope *scope, const struct mp_snapshot_info *snapshot,
                                  struct mp_wanted_block wanted, int64_t limit, GError **error);
void mp_root_paths_free(mp_root_paths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_root_paths, mp_root_paths_free)

/* Says in `error` why none of the chosen snapshots has that one block. */
void mp_fail_for_missing_block(const mp_scope *scope, const mp_snapshot_choice *choice,
                               struct mp_wanted_block wanted, GError **error);

#endif
