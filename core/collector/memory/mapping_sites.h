/*
 * How much each whole stack has mapped, now and over time. Peaks and growth are also kept for each site. A
 * site depends on names, so changes wait until the next commit, when all stacks have theirs.
 */
#ifndef MP_MEMORY_MAPPING_SITES_H
#define MP_MEMORY_MAPPING_SITES_H

#include "core/growth/growth.h"
#include "core/stacks/site_stacks.h"
#include "core/store/schema/memory.h"
#include "wire/notes.h"

/* The mappings of one kind that one whole stack has made in one process. */
struct mp_mapping_account {
    uint32_t process_id, stack;
    enum mp_mapping_kind kind;
    uint64_t resident_bytes; /* for the sum of a measurement */

    /* The rest begins as 0, and is as of the last commit. */
    struct mp_mapping_site *site;
    struct mp_mapping_record row;
    struct mp_mapping_level_record level; /* its latest row in mapping_history */
    bool is_unwritten, is_level_unwritten;
};

struct mp_mapping_sites *mp_mapping_sites_new(struct mp_store *store, struct mp_site_stacks *stacks,
                                              struct mp_growth *growth);

/* A mapping is made or, with negative `bytes`, part of one goes. */
void mp_mapping_sites_change(struct mp_mapping_sites *sites, struct mp_mapping_account *account,
                             int64_t bytes, uint64_t time_ns);

/* Takes the resident_bytes of all a process's accounts as one measurement. */
void mp_mapping_sites_measure(struct mp_mapping_sites *sites, GHashTable *accounts, uint64_t time_ns);

/* Takes over the accounts of a process that has ended, and frees them after the next commit. */
void mp_mapping_sites_retire(struct mp_mapping_sites *sites, GHashTable *accounts, uint64_t time_ns);

/* Every stack must have its names. Call it before growth is written. */
void mp_mapping_sites_write(struct mp_mapping_sites *sites);

#endif
