#include "core/collector/intake/origins.h"

#include <inttypes.h>
#include <string.h>

#include "core/collector/table.h"
#include "wire/hash.h"
#include "wire/ring.h"

enum { WAKE_EVERY = 256 };

struct mp_origins {
    const struct mp_options *options;
    struct mp_modules *modules;
    struct mp_control *control;
    GHashTable *all;
    struct mp_origin *candidate;
    GAsyncQueue *unresolved;
    _Atomic uint32_t resolved;

    /* The resolver's. */
    struct mp_table addresses; /* to the locations there, the last of which is not inlined */
    GArray *source_frames;
    GPtrArray *chain;
};

static size_t origin_bytes(uint32_t frame_count)
{
    return sizeof(struct mp_origin) + frame_count * sizeof(uint64_t);
}

static guint hash_origin(const void *origin)
{
    return ((const struct mp_origin *)origin)->hash;
}

static gboolean same_origin(const void *left, const void *right)
{
    const struct mp_origin *a = left, *b = right;
    return a->pool == b->pool && a->flavor == b->flavor && a->frame_count == b->frame_count &&
           memcmp(a->frames, b->frames, a->frame_count * sizeof *a->frames) == 0;
}

/* The inline functions of memprof.h and of the Tracy headers are not the program's. */
static bool is_instrumentation(const struct mp_source_frame *source)
{
    return g_str_has_prefix(source->function, "memprof_") || g_str_has_prefix(source->function, "___tracy") ||
           g_str_has_prefix(source->function, "tracy::");
}

static struct mp_location *resolve_address(struct mp_origins *origins, uint64_t frame)
{
    struct mp_module_file *module = mp_modules_get(origins->modules, (uint32_t)(frame >> MP_MODULE_SHIFT));
    uint64_t address = frame & ((UINT64_C(1) << MP_MODULE_SHIFT) - 1);
    GArray *sources = g_array_set_size(origins->source_frames, 0);
    if (module && module->symbols)
        mp_module_resolve(module->symbols, address, sources);
    else
        g_array_set_size(sources, 1);

    struct mp_location *locations = g_new0(struct mp_location, sources->len);
    for (guint i = 0; i < sources->len; i++) {
        struct mp_location *location = &locations[i];
        *location = (struct mp_location){.module = module, .address = address};
        struct mp_source_frame *source = &location->source;
        *source = g_array_index(sources, struct mp_source_frame, i);
        source->inlined = i + 1 < sources->len;
        location->rule_pool =
            mp_pool_rules_match(origins->options->pool_rules, source, module ? module->path : NULL);
        if (source->function)
            location->is_wrapper = mp_wrappers_match(origins->options->wrappers, source->function) ||
                                   (source->inlined && is_instrumentation(source));
        else
            source->function =
                g_strdup_printf("%s%s0x%" PRIx64, module ? module->name : "", module ? "+" : "", address);
    }
    return locations;
}

static struct mp_location *locations_at(struct mp_origins *origins, uint64_t frame)
{
    uint64_t key = frame ? frame : 1;
    struct mp_slot *slot = mp_table_probe(&origins->addresses, key);
    if (slot->key)
        return slot->pointer;
    struct mp_location *locations = resolve_address(origins, frame);
    mp_table_fill(&origins->addresses, slot, (struct mp_slot){.key = key, .pointer = locations});
    return locations;
}

static void resolve_origin(struct mp_origins *origins, struct mp_origin *origin)
{
    GPtrArray *chain = origins->chain;
    g_ptr_array_set_size(chain, 0);
    for (uint32_t i = 0; i < origin->frame_count; i++) {
        struct mp_location *location = locations_at(origins, origin->frames[i]);
        do {
            g_ptr_array_add(chain, location);
            if (!origin->rule_pool)
                origin->rule_pool = location->rule_pool;
        } while (location++->source.inlined);
    }

    struct mp_location **all = (struct mp_location **)chain->pdata;
    guint first = 0, end = chain->len;
    if (origin->flavor != MP_FLAVOR_BARE_STACK) {
        while (first < chain->len && all[first]->is_wrapper)
            first++;
        if (first == chain->len)
            first = 0;
        end = first;
        for (uint32_t depth = 0; end < chain->len && depth < origins->options->depth; end++)
            depth += !all[end]->source.inlined;
    }
    origin->location_count = end - first;
    origin->locations = end > first ? g_memdup2(all + first, (end - first) * sizeof(void *)) : NULL;
}

static void *run_resolver(void *argument)
{
    struct mp_origins *origins = argument;
    for (;;) {
        struct mp_origin *origin = g_async_queue_pop(origins->unresolved);
        resolve_origin(origins, origin);
        origins->resolved = origin->id;
        if (origin->id % WAKE_EVERY == 0 || g_async_queue_length(origins->unresolved) <= 0)
            mp_collector_wake(origins->control);
    }
    return NULL;
}

struct mp_origins *mp_origins_new(const struct mp_options *options, struct mp_modules *modules,
                                  struct mp_control *control)
{
    struct mp_origins *origins = g_new0(struct mp_origins, 1);
    origins->options = options;
    origins->modules = modules;
    origins->control = control;
    origins->all = g_hash_table_new(hash_origin, same_origin);
    origins->candidate = g_malloc0(origin_bytes(MP_MAX_FRAMES));
    origins->unresolved = g_async_queue_new();
    origins->source_frames = g_array_new(false, true, sizeof(struct mp_source_frame));
    origins->chain = g_ptr_array_new();
    mp_table_init(&origins->addresses);
    g_thread_unref(g_thread_new("resolver", run_resolver, origins));
    return origins;
}

struct mp_origin *mp_origins_intern(struct mp_origins *origins, uint16_t pool, uint16_t flavor,
                                    const uint64_t *frames, uint32_t frame_count)
{
    struct mp_origin *candidate = origins->candidate;
    candidate->pool = pool;
    candidate->flavor = flavor;
    candidate->frame_count = MIN(frame_count, (uint32_t)MP_MAX_FRAMES);
    memcpy(candidate->frames, frames, candidate->frame_count * sizeof *frames);
    uint64_t hash = (uint64_t)pool << 16 | flavor;
    for (uint32_t i = 0; i < candidate->frame_count; i++)
        hash = mp_hash_mix(hash, candidate->frames[i]);
    candidate->hash = (uint32_t)(hash >> 32);

    struct mp_origin *origin = g_hash_table_lookup(origins->all, candidate);
    if (!origin) {
        origin = g_memdup2(candidate, origin_bytes(candidate->frame_count));
        g_hash_table_add(origins->all, origin);
        origin->id = mp_origins_count(origins);
        g_async_queue_push(origins->unresolved, origin);
    }
    return origin;
}

uint32_t mp_origins_count(const struct mp_origins *origins)
{
    return g_hash_table_size(origins->all);
}

uint32_t mp_origins_resolved(const struct mp_origins *origins)
{
    return origins->resolved;
}
