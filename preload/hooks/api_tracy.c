#include "preload/hooks/api_tracy.h"

#include "preload/hooks/api_gpu.h"
#include "preload/recording/fibers.h"
#include "preload/recording/note.h"
#include "preload/recording/zone_site.h"
#include "preload/session/internal.h"

enum { GUESS_BITS = 12 };

/* By the addresses of a location's texts. Those may be reused for other texts, so a guess is checked. */
static _Atomic uint16_t site_guesses[1 << GUESS_BITS];

static uint32_t site_find(const struct memprof_tracy_location *given)
{
    struct memprof_tracy_location location = *given;
    if (!location.name || !location.name_length || !*location.name) {
        location.name = location.function ? location.function : "";
        location.name_length =
            location.function_length < MP_MAX_NAME_BYTES ? location.function_length : MP_MAX_NAME_BYTES;
    }
    uint64_t key = (uintptr_t)location.name + 31 * (uintptr_t)location.file + ((uint64_t)location.line << 24);
    _Atomic uint16_t *guess = &site_guesses[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GUESS_BITS)];
    uint32_t id = atomic_load_explicit(guess, memory_order_relaxed);
    if (MP_UNLIKELY(!mp_zone_site_is(id, &location))) {
        id = mp_zone_site_id(&location);
        atomic_store_explicit(guess, (uint16_t)id, memory_order_relaxed);
    }
    return mp_id_base + id;
}

static void zone_rename(memprof_zone zone, const char *name, size_t length)
{
    length = mp_checked_length(&name, length, MP_MAX_NAME_BYTES);
    mp_note(MP_TO_RELEASE, MP_NOTE_ZONE_NAME, MP_VALUES(zone, true), name, length);
}

static void zone_end_at(uint32_t site)
{
    mp_note(MP_TO_RELEASE, MP_NOTE_ZONE_END_AT, MP_VALUES(mp_id_from_program(site)), NULL, 0);
}

static void *unrecorded(void *(*work)(void *), void *argument)
{
    /* Only a hook that finds the thread's gate shut looks whether it is in an internal section. */
    struct mp_thread_state *thread = mp_thread_enter(MP_TO_RELEASE);
    struct mp_internal_section section = mp_internal_begin();
    void *result = work(argument);
    mp_internal_end(&section);
    if (thread)
        mp_thread_leave(thread);
    return result;
}

static void mark_section(uint32_t name_id, enum memprof_frame_edge edge)
{
    if (name_id)
        mp_note(MP_TO_ACQUIRE, MP_NOTE_FRAME, MP_VALUES(name_id, edge), NULL, 0);
}

static uint32_t section_enter(const char *name)
{
    uint32_t name_id = mp_name_id(name);
    mark_section(name_id, MEMPROF_FRAME_START);
    return mp_id_base + name_id;
}

static void section_leave(uint32_t section)
{
    mark_section(mp_id_from_program(section), MEMPROF_FRAME_END);
}

const struct memprof_tracy_api mp_api_tracy = {
    .site_find = site_find,
    .zone_rename = zone_rename,
    .zone_end_at = zone_end_at,
    .fiber_key = mp_fibers_running_key,
    .unrecorded = unrecorded,
    .section_enter = section_enter,
    .section_leave = section_leave,
    .gpu_create = mp_api_gpu_create_numbered,
    .gpu_query_begin = mp_api_gpu_query_begin,
    .gpu_query_end = mp_api_gpu_query_end,
    .gpu_query_time = mp_api_gpu_query_time,
};
