/* Where the blocks that are live at one time lie in the address space. */
#ifndef MP_ANALYSIS_ADDRESS_MAP_H
#define MP_ANALYSIS_ADDRESS_MAP_H

#include "query/analysis/scope.h"

struct mp_map_cell {
    uint64_t used_bytes;
    uint64_t blocks; /* that touch it */
    int64_t pool_id; /* the pool with more than half of the used bytes, if there is one */
    uint64_t lead_bytes;
};

/* Blocks without a wide gap between them. */
struct mp_map_region {
    uint64_t start, end; /* of its first and last block */
    uint64_t live_bytes, blocks;
    uint64_t first_cell; /* its address is this times cell_bytes */
    GArray *cells;
};

typedef struct mp_address_map {
    uint64_t cell_bytes; /* a power of two, from 16 */
    GArray *regions;     /* struct mp_map_region, by address */
    bool lacks_heap; /* heap blocks were sampled and are left out, since the gaps between them would be false
                      */
} mp_address_map;

struct mp_map_request {
    int64_t time_ns;
    uint64_t low, high; /* blocks are cut to low <= address < high */
    uint64_t cells;     /* about the most to make */
};

/*
 * The scope should choose one process. Blocks of the program's own allocators lie inside others, so they
 * show only when a pool is chosen. After a failure the map is incomplete.
 */
mp_address_map *mp_address_map_make(const mp_scope *scope, const struct mp_map_request *request,
                                    GError **error);
void mp_address_map_free(mp_address_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mp_address_map, mp_address_map_free)

#endif
