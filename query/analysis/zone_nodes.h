/*
 * The nodes of each thread's zone tree (the table `zone_places`), and what a reader sees them called.
 *
 * A zone is known by its name, function, file and line. Two zones that share only a name, such as `update` in
 * two classes, are never merged, and their labels say where each is.
 */
#ifndef MP_ANALYSIS_ZONE_NODES_H
#define MP_ANALYSIS_ZONE_NODES_H

#include "query/analysis/sql.h"

/* Equal ones have one address. */
struct mp_zone_identity {
    const char *name, *function, *file; /* "" if unknown */
    int line;                           /* 0 if unknown */
    const char *label; /* `update`, or `update (physics.cpp:12)` if another zone has that name */
    int merged_names;  /* how many that ZoneName gave have been merged into it */
};

struct mp_zone_timing {
    int64_t calls, open_calls;
    int64_t total_ns, self_ns, min_ns, max_ns;
    int64_t suspended_ns; /* a part of total_ns */
};

struct mp_zone_node_info {
    int64_t id, parent_id, thread_id;
    const struct mp_zone_identity *zone;
    const struct mp_zone_identity *declared; /* the same, unless ZoneName gave its calls their name */
    const char *path;                        /* names from the root, joined by / */
    const char *label_path;                  /* the same of labels; equal ones have one address */
    int depth;
    int64_t color;          /* negative if there is none */
    bool is_recursive;      /* an ancestor is the same zone */
    bool has_renamed_calls; /* which count in other nodes */
    struct mp_zone_timing timing;
};

typedef struct mp_zone_nodes {
    GArray *rows; /* struct mp_zone_node_info by id, so parents come first */
    /* The rest is private. */
    GHashTable *identities;
    GStringChunk *strings;
} mp_zone_nodes;

/* Never NULL. */
mp_zone_nodes *mp_zone_nodes_read(sqlite3 *db, GError **error);
void mp_zone_nodes_free(mp_zone_nodes *nodes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_zone_nodes, mp_zone_nodes_free)

/* Gives nodes their declared zone again, where that has more than `most_names` others. False if no zone has
 * any. */
bool mp_zone_nodes_merge_names(mp_zone_nodes *nodes, int most_names);

/* NULL if there is none. */
const struct mp_zone_node_info *mp_zone_node_with_id(const mp_zone_nodes *nodes, int64_t id);

/*
 * The ids, for an SQL `IN (...)`, of the nodes with exactly that label or path of labels; "" if there is
 * none. `name (file:line)` is understood even where the name alone would do, and so are declared names. An id
 * may come twice. The caller frees it.
 */
char *mp_zone_nodes_labelled(sqlite3 *db, const char *label, GError **error);

#endif
