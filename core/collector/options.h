/* The MEMPROF_* variables. */
#ifndef MP_COLLECTOR_OPTIONS_H
#define MP_COLLECTOR_OPTIONS_H

#include <glib.h>

#include "core/store/claim.h"
#include "core/store/limits.h"
#include "core/symbols/pool_rules.h"

struct mp_options {
    char *output; /* absolute, with %e and the like filled in; once the capture is made, its actual name */
    enum mp_claim_rule claim_rule;
    char *program; /* without its folder */
    bool attaches; /* the process is running already */
    uint32_t depth;
    uint32_t cpu_hz;
    uint64_t sample_bytes;
    struct mp_store_limits limits;
    bool callers, free_stacks, paused, embed_source, leak_scan;
    bool checks_stacks, always_fences;                /* test modes */
    uint64_t snapshot_every_ns, snapshot_above_bytes; /* 0: never */
    bool snapshot_at_exit, long_stop;
    struct mp_symbol_options symbols;
    struct mp_wrappers *wrappers;
    struct mp_pool_rules *pool_rules;
    GPtrArray *named_functions;   /* see allocators/rules.h */
    char *skip, *pool_rules_text; /* as the capture keeps them; NULL if there are none */
};

bool mp_options_read(struct mp_options *options, const char *program, const char *pid, GError **error);

#endif
