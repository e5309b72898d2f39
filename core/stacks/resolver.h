/*
 * Gives each code address its names, once. A thread of its own reads the debug information, so that the
 * caller never has to wait for that. All functions are for one other thread.
 */
#ifndef MP_STACKS_RESOLVER_H
#define MP_STACKS_RESOLVER_H

#include <glib.h>

#include "core/store/schema/stacks.h"
#include "core/store/site_start.h"
#include "core/symbols/module_file.h"
#include "core/symbols/pool_rules.h"

enum { MP_FUNCTION_NAME, MP_SYMBOL_NAME, MP_SOURCE_PATH, MP_SOURCE_NAME, MP_LOCATION_NAMES };

/* One function at an address. */
struct mp_location {
    struct mp_source_frame source; /* its function is never NULL */
    const struct mp_code_address *code;
    const char *rule_pool;                /* the pool that a rule gives it, or NULL */
    uint32_t id, line_id;                 /* locations that read the same share a line_id */
    uint32_t name_ids[MP_LOCATION_NAMES]; /* rows of `names` or `symbols`; 0 for one that it lacks */
    struct mp_location_role role;
};

struct mp_code_address {
    const struct mp_module_file *module; /* may be NULL */
    uint64_t address;
    uint32_t id;
    /* Innermost first; all but the last are inlined. They are there once it is named. */
    uint32_t location_count;
    struct mp_location *locations;
};

/*
 * Appends at least one struct mp_source_frame, as mp_module_resolve does. It runs on the resolver's thread.
 */
typedef void mp_name_source(void *context, const struct mp_code_address *code, GArray *frames);

struct mp_resolver_options {
    const struct mp_wrappers *wrappers;
    struct mp_pool_rules *pool_rules;
    mp_name_source *source;           /* NULL: the symbols of each address's module */
    void (*caught_up)(void *context); /* called when no address is left to name; may be NULL */
    void *context;
};

/* NULL if its thread cannot be started. */
struct mp_resolver *mp_resolver_new(const struct mp_resolver_options *options, GError **error);

/* Returns its id. They count from 1, and are named in that order. */
uint32_t mp_resolver_add(struct mp_resolver *resolver, const struct mp_module_file *module, uint64_t address);

uint32_t mp_resolver_count(const struct mp_resolver *resolver);
const struct mp_code_address *mp_resolver_address(const struct mp_resolver *resolver, uint32_t id);

/* The addresses up to this id have their names. */
uint32_t mp_resolver_named_count(const struct mp_resolver *resolver);

/* NULL while it has no names. */
const struct mp_code_address *mp_resolver_named(const struct mp_resolver *resolver, uint32_t id);

/* False if some address still has no names after `limit_us`. A negative limit is none. */
bool mp_resolver_wait(struct mp_resolver *resolver, int64_t limit_us);

/*
 * Once all addresses are named: looks again for the generated code that had no name, since a runtime may
 * write its map as late as its exit.
 */
void mp_resolver_retry_generated(struct mp_resolver *resolver, struct mp_store *store);

/* Writes the addresses that have been named since the last call, with their modules. */
void mp_resolver_write(struct mp_resolver *resolver, struct mp_store *store);

/*
 * A resolver without a thread, for mp_resolver_named alone. Where `real` has written no names yet,
 * mp_resolver_write_provisional gives and writes those of the symbol table.
 */
struct mp_resolver *mp_resolver_new_provisional(const struct mp_resolver *real);
void mp_resolver_write_provisional(struct mp_resolver *provisional, struct mp_store *store);

/* Only for one that has no thread. */
void mp_resolver_free(struct mp_resolver *resolver);

#endif
