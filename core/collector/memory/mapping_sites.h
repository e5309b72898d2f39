/*
 * How much each site has mapped. A site depends on names, so changes wait until the next commit, when all
 * stacks have theirs.
 */
#ifndef MP_MEMORY_MAPPING_SITES_H
#define MP_MEMORY_MAPPING_SITES_H

#include "core/stacks/site_stacks.h"
#include "wire/notes.h"

/* The mappings of one kind that one whole stack has made in one process. */
struct mp_mapping_account {
    uint32_t process_id, stack;
    enum mp_mapping_kind kind;
    uint64_t resident_bytes;      /* for the sum of a measurement */
    struct mp_mapping_site *site; /* NULL until the next commit */
};

struct mp_mapping_sites *mp_mapping_sites_new(struct mp_store *store, struct mp_site_stacks *stacks);

/* A mapping is made or, with negative `bytes`, part of one goes. */
void mp_mapping_sites_change(struct mp_mapping_sites *sites, struct mp_mapping_account *account,
                             int64_t bytes, uint64_t time_ns);

/* Takes the resident_bytes of all a process's accounts as one measurement. */
void mp_mapping_sites_measure(struct mp_mapping_sites *sites, GHashTable *accounts);

/* Takes over the accounts of a process that has ended, and frees them after the next commit. */
void mp_mapping_sites_retire(struct mp_mapping_sites *sites, GHashTable *accounts);

/* Every stack must have its names. */
void mp_mapping_sites_write(struct mp_mapping_sites *sites, uint64_t time_ns);

#endif
