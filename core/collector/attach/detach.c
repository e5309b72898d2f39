#include "core/collector/attach/attach.h"
#include "core/collector/attach/visit.h"

enum { MAX_TLS_BYTES = 4096, LISTING_ATTEMPTS = 30 };

/* Its library may have been unloaded, and something else be there now. */
static void restore_function(const struct mp_target *target, const struct mp_detour *detour)
{
    uint8_t present[MP_DETOUR_JUMP_BYTES];
    if (detour->jump[0] && mp_target_read(target, detour->function, present, sizeof present) &&
        memcmp(present, detour->jump, sizeof present) == 0)
        mp_target_write(target, detour->function, detour->original, sizeof detour->original);
}

static const char *deactivate(struct mp_visit *visit)
{
    struct mp_tracee *thread = mp_safe_points_any_thread(visit->points);
    bool may_list = mp_safe_points_may_list(visit->points);
    /* A child that was forked while another thread had that lock can never get it. */
    if (!thread || (!may_list && visit->attempt_count < LISTING_ATTEMPTS))
        return MP_LOADER_IS_BUSY;
    g_autoptr(GArray) detours = mp_visit_detours(visit);
    for (guint i = 0; i < detours->len; i++)
        restore_function(visit->target, &g_array_index(detours, struct mp_detour, i));
    mp_visit_step(visit, may_list ? MP_ATTACH_DEACTIVATE : MP_ATTACH_DEACTIVATE_UNLISTED,
                  (struct mp_call_order){.thread = thread});
    return NULL;
}

static GArray *list_our_code(const struct mp_visit *visit)
{
    GArray *code = mp_address_set_new();
    g_autoptr(GArray) detours = mp_visit_detours(visit);
    mp_address_set_add(code, visit->shim->code);
    for (guint i = 0; i < detours->len; i++) {
        uint64_t slot = g_array_index(detours, struct mp_detour, i).slot;
        mp_address_set_add(code, (struct mp_span){slot, slot + MP_DETOUR_SLOT_BYTES});
    }
    mp_address_set_sort(code);
    return code;
}

static void reset_thread_locals(const struct mp_visit *visit)
{
    const struct mp_attach_guide *guide = &visit->guide;
    const GPtrArray *threads = visit->caller.pause.tracer.tracees;
    char image[MAX_TLS_BYTES] = {0};
    mp_target_read(visit->target, guide->tls_image, image, MIN(guide->tls_image_bytes, sizeof image));
    for (guint i = 0; i < threads->len; i++) {
        uint64_t pointer = mp_safe_points_thread_pointer(visit->points, threads->pdata[i]);
        if (pointer)
            mp_target_write(visit->target, pointer + (uint64_t)guide->tls_offset, image,
                            MIN(guide->tls_bytes, sizeof image));
    }
}

/* The shim cannot tell which of these a forked child still has. Those of a preloaded shim must stay. */
static void list_shared_memory(const struct mp_visit *visit)
{
    g_autoptr(GArray) maps = mp_maps_read(visit->target->tid);
    g_autoptr(GArray) ranges = mp_address_set_new();
    struct mp_attach_progress progress = mp_visit_progress(visit);
    for (guint i = 0; i < maps->len && ranges->len < MP_MAX_ATTACH_RANGES; i++) {
        const struct mp_mapping *mapping = &g_array_index(maps, struct mp_mapping, i);
        for (size_t file = 0; file < G_N_ELEMENTS(progress.inodes); file++)
            if (mp_mapping_is_memprofs(mapping) && mapping->inode == progress.inodes[file])
                mp_address_set_add(ranges, (struct mp_span){mapping->start, mapping->end});
    }
    MP_VISIT_WRITE(visit, ranges, ranges->data, ranges->len * sizeof(struct mp_span));
    MP_VISIT_WRITE(visit, progress.range_count, &ranges->len, sizeof ranges->len);
}

static const char *reset(struct mp_visit *visit)
{
    struct mp_tracee *thread = mp_safe_points_any_thread(visit->points);
    g_autoptr(GArray) code = list_our_code(visit);
    if (!thread || mp_safe_points_any_inside(visit->points, code))
        return "one of its threads is still inside a call that memprof had hooked, such as system";
    /* A thread that was loading a library may have added some since the others were undone. */
    g_autoptr(GArray) detours = mp_visit_detours(visit);
    for (guint i = 0; i < detours->len; i++)
        restore_function(visit->target, &g_array_index(detours, struct mp_detour, i));
    list_shared_memory(visit);
    reset_thread_locals(visit);
    mp_visit_step(visit, MP_ATTACH_RESET, (struct mp_call_order){.thread = thread});
    return NULL;
}

bool mp_visit_undo(struct mp_visit *visit)
{
    struct mp_attach_progress progress = mp_visit_progress(visit);
    return (!progress.is_active || mp_visit_in_pause(visit, deactivate)) &&
           (!progress.is_used || mp_visit_in_pause(visit, reset));
}

static void detach(struct mp_visit *visit)
{
    if (visit->shim)
        mp_visit_undo(visit);
}

char *mp_detach(pid_t pid)
{
    return mp_visit(pid, detach, NULL);
}
