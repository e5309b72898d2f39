/* What keeps a snapshot's blocks alive: the folded dominator tree, and how it differs from an earlier one. */
#ifndef MP_ANALYSIS_HOLDER_TREE_H
#define MP_ANALYSIS_HOLDER_TREE_H

#include "query/analysis/snapshots.h"

/* A row of `holders`. With filters, its amounts are only those of the chosen blocks. */
struct mp_holder_entry {
    int64_t id;  /* 0 in the tree's top, and for a holder that only the earlier snapshot has */
    int64_t key; /* the same for the same holder in every snapshot */
    const char *kind, *name, *path;
    const char *type;          /* NULL if it is not known */
    int64_t pool_id, stack_id; /* the site of most of its own bytes; 0 if it has none */
    struct mp_amount own, retained;
    struct mp_amount own_before, retained_before; /* in the earlier snapshot, or zero */
    /* Children come largest first: by retained bytes, or when comparing by how those grew. */
    struct mp_holder_entry *parent, *first_child, *next_sibling;
};

typedef struct mp_holder_tree {
    struct mp_holder_entry top; /* stands for the whole heap; its children are the roots */
    bool compares;
    /* The rest is private. */
    GPtrArray *entries;
    GStringChunk *text;
} mp_holder_tree;

/* Holders without any chosen block, then or now, are left out. Never NULL. */
mp_holder_tree *mp_holder_tree_build(const mp_scope *scope, const struct mp_snapshot_pair *pair,
                                     GError **error);
void mp_holder_tree_free(mp_holder_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_holder_tree, mp_holder_tree_free)

/* What its retained amount has gained. Without an earlier snapshot that is all of it. */
static inline struct mp_amount mp_holder_growth(const struct mp_holder_entry *holder)
{
    return mp_amount_less(holder->retained, holder->retained_before);
}

/* The holder with the most of a site's bytes. */
struct mp_site_holder {
    int64_t pool_id, stack_id;
    const char *path;
    int64_t bytes, site_bytes; /* of the site: in that holder, and in all */
};

typedef struct mp_site_holders mp_site_holders;

/* NULL if the choice is empty. */
mp_site_holders *mp_site_holders_find(const mp_scope *scope, const mp_snapshot_choice *choice,
                                      GError **error);
void mp_site_holders_free(mp_site_holders *holders);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_site_holders, mp_site_holders_free)

/* NULL if the snapshots have no block of that site. */
const struct mp_site_holder *mp_site_holder_of(const mp_site_holders *holders, int64_t pool_id,
                                               int64_t stack_id);

#endif
