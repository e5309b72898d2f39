#include "preload/hooks/api_gpu.h"

#include <string.h>

#include "preload/recording/note.h"

/* Shared by all threads, since any of them may report a zone's times. Odd, so never 0. */
static uint32_t next_handle(void)
{
    static _Atomic uint32_t handles = 1;
    return atomic_fetch_add_explicit(&handles, 2, memory_order_relaxed);
}

/* Returns values[0], or 0 if the note was not recorded. */
static uint32_t announce(enum mp_purpose purpose, enum mp_note_kind kind,
                         const uint64_t values[MP_NOTE_VALUES], const char *name, size_t length)
{
    length = mp_checked_length(&name, length, MP_MAX_NAME_BYTES);
    struct mp_thread_state *thread = mp_thread_enter(purpose);
    if (!thread)
        return 0;
    mp_note_write(thread, kind, values, name, length);
    mp_thread_leave(thread);
    return (uint32_t)values[0];
}

static memprof_gpu create(memprof_gpu gpu, const char *name, double tick_ns, uint32_t valid_bits,
                          bool by_query)
{
    uint64_t tick_bits;
    memcpy(&tick_bits, &tick_ns, sizeof tick_bits);
    return announce(MP_TO_NAME, MP_NOTE_GPU_CREATE, MP_VALUES(gpu, tick_bits, valid_bits, by_query), name,
                    MEMPROF_WHOLE);
}

memprof_gpu mp_api_gpu_create(const char *name, double tick_ns, uint32_t valid_bits)
{
    memprof_gpu gpu = create(next_handle(), name, tick_ns, valid_bits, false);
    return mp_gpu_clock_is_usable(tick_ns, valid_bits) ? gpu : 0;
}

void mp_api_gpu_name(memprof_gpu gpu, const char *name, size_t length)
{
    announce(MP_TO_NAME, MP_NOTE_GPU_NAME, MP_VALUES(gpu), name, length);
}

/* Recorded during a pause too: some clocks are calibrated only once. */
void mp_api_gpu_calibrate(memprof_gpu gpu, uint64_t ticks, uint64_t monotonic_ns)
{
    if (!monotonic_ns)
        monotonic_ns = mp_monotonic_ns();
    mp_note(MP_TO_NAME, MP_NOTE_GPU_CALIBRATE, MP_VALUES(gpu, ticks, monotonic_ns), NULL, 0);
}

memprof_gpu_zone mp_api_gpu_begin(memprof_gpu gpu, const void *stream, const char *name, uint32_t color)
{
    return announce(MP_TO_ACQUIRE, MP_NOTE_GPU_BEGIN, MP_VALUES(next_handle(), gpu, (uintptr_t)stream, color),
                    name, MEMPROF_WHOLE);
}

void mp_api_gpu_end(memprof_gpu_zone zone)
{
    mp_note(MP_TO_RELEASE, MP_NOTE_GPU_END, MP_VALUES(zone), NULL, 0);
}

void mp_api_gpu_times(memprof_gpu_zone zone, uint64_t start_ticks, uint64_t end_ticks)
{
    mp_note(MP_TO_RELEASE, MP_NOTE_GPU_TIMES, MP_VALUES(zone, start_ticks, end_ticks), NULL, 0);
}

void mp_api_gpu_drop(memprof_gpu_zone zone)
{
    mp_note(MP_TO_RELEASE, MP_NOTE_GPU_DROP, MP_VALUES(zone), NULL, 0);
}

void mp_api_gpu_create_numbered(memprof_gpu gpu, const char *name, double tick_ns)
{
    create(gpu, name, tick_ns, 64, true);
}

/* An end does not say which zone it is for, so the collector has to know of those that a pause leaves out. */
void mp_api_gpu_query_begin(memprof_gpu gpu, uint32_t query, uint32_t site)
{
    if (!announce(MP_TO_ACQUIRE, MP_NOTE_GPU_QUERY_BEGIN, MP_VALUES(gpu, query, mp_id_from_program(site)), "",
                  0))
        mp_note(MP_TO_RELEASE, MP_NOTE_GPU_QUERY_BEGIN, MP_VALUES(gpu, query, 0, true), NULL, 0);
}

void mp_api_gpu_query_end(memprof_gpu gpu, uint32_t query)
{
    mp_note(MP_TO_RELEASE, MP_NOTE_GPU_QUERY_END, MP_VALUES(gpu, query), NULL, 0);
}

void mp_api_gpu_query_time(memprof_gpu gpu, uint32_t query, uint64_t ticks)
{
    mp_note(MP_TO_RELEASE, MP_NOTE_GPU_QUERY_TIME, MP_VALUES(gpu, query, ticks), NULL, 0);
}
