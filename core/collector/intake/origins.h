/*
 * Origins: the distinct stacks and pools that allocations come from. A thread of their own finds the names,
 * so that reading debug information does not hold up the rings.
 */
#ifndef MP_COLLECTOR_ORIGINS_H
#define MP_COLLECTOR_ORIGINS_H

#include "core/collector/intake/modules.h"

struct mp_account;
struct mp_place;

/* One function at an address. */
struct mp_location {
    struct mp_module_file *module; /* NULL for code in no file */
    uint64_t address;
    struct mp_source_frame source; /* its function is never NULL */
    bool is_wrapper;
    const char *rule_pool;

    /* Set when it is written to the capture. */
    uint32_t id, line_id; /* locations on the same line share a line_id */
    const char *text;
    char id_text[11];
};

/* A flavor beyond those on the wire: a stack that is wanted whole, wrappers and all. */
enum { MP_FLAVOR_BARE_STACK = UINT16_MAX };

struct mp_origin {
    /* The ledger's: where its latest allocation went. */
    const struct mp_place *place;
    struct mp_account *account;
    uint32_t stack_id, exact_stack_id;

    /* Set by the resolver. */
    const char *rule_pool;
    struct mp_location **locations;
    uint32_t location_count;

    uint32_t id; /* from 1, in order of arrival */
    uint32_t hash;
    uint16_t pool, flavor;
    uint32_t frame_count;
    uint64_t frames[]; /* as in struct mp_origin_record */
};

struct mp_origins;

/* The resolver wakes the collector through `control` whenever it has caught up. */
struct mp_origins *mp_origins_new(const struct mp_options *options, struct mp_modules *modules,
                                  struct mp_control *control);

/* Copies `frames` once before using them. A new origin is sent to the resolver. */
struct mp_origin *mp_origins_intern(struct mp_origins *origins, uint16_t pool, uint16_t flavor,
                                    const uint64_t *frames, uint32_t frame_count);

uint32_t mp_origins_count(const struct mp_origins *origins);

/* Origins with ids up to this one have their names. */
uint32_t mp_origins_resolved(const struct mp_origins *origins);

#endif
