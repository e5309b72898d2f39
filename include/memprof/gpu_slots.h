/* Private to gl.h and vulkan.h. A slot is a pair of timestamp queries, lent to one zone at a time. */
#ifndef MEMPROF_GPU_SLOTS_H
#define MEMPROF_GPU_SLOTS_H

#include <pthread.h>
#include <stdlib.h>

#include "../memprof.h"

enum { MEMPROF_SLOT_COUNT_ = 16384, MEMPROF_CALIBRATION_NS_ = 500000000 };
enum { MEMPROF_SLOT_FREE_, MEMPROF_SLOT_OPEN_, MEMPROF_SLOT_ENDED_, MEMPROF_SLOT_RESETTING_ };

/* Slot 0 means none. The lock guards the counts, `spare` and `states`. */
typedef struct memprof_slots_ {
    memprof_gpu gpu;
    pthread_mutex_t lock;
    uint64_t calibrated_ns;
    uint32_t highest, spare_count;
    uint16_t spare[MEMPROF_SLOT_COUNT_];
    uint8_t states[MEMPROF_SLOT_COUNT_];
    memprof_gpu_zone zones[MEMPROF_SLOT_COUNT_];
} memprof_slots_;

/* A zeroed context of `size` bytes that starts with its slots, or NULL. */
static inline void *memprof_slots_create_(size_t size, const char *name, double tick_ns, uint32_t valid_bits)
{
    const memprof_gpu gpu = memprof_gpu_create(name, tick_ns, valid_bits);
    MEMPROF_POOL("memprof");
    memprof_slots_ *slots =
        MEMPROF_CAST_(memprof_slots_ *, gpu && valid_bits ? calloc(1, size) : MEMPROF_NULL_);
    if (slots) {
        slots->gpu = gpu;
        pthread_mutex_init(&slots->lock, MEMPROF_NULL_);
    }
    return slots;
}

static inline void memprof_slots_destroy_(memprof_slots_ *slots)
{
    for (uint32_t slot = 1; slot <= slots->highest; slot++)
        memprof_gpu_drop(slots->zones[slot]);
    pthread_mutex_destroy(&slots->lock);
    free(slots);
}

/* Begins a zone and returns its slot. When all are in flight the zone is dropped, as waiting would stall. */
static inline uint32_t memprof_slots_begin_(memprof_slots_ *slots, const void *stream, const char *name,
                                            uint32_t color)
{
    const memprof_gpu_zone zone = memprof_gpu_begin(slots->gpu, stream, name, color);
    if (!zone)
        return 0;
    uint32_t slot = 0;
    pthread_mutex_lock(&slots->lock);
    if (slots->spare_count)
        slot = slots->spare[--slots->spare_count];
    else if (slots->highest + 1 < MEMPROF_SLOT_COUNT_)
        slot = ++slots->highest;
    if (slot) {
        slots->states[slot] = MEMPROF_SLOT_OPEN_;
        slots->zones[slot] = zone;
    }
    pthread_mutex_unlock(&slots->lock);
    if (!slot)
        memprof_gpu_drop(zone);
    return slot;
}

/* Whether the slot's zone was open. */
static inline int memprof_slots_end_(memprof_slots_ *slots, uint32_t slot)
{
    pthread_mutex_lock(&slots->lock);
    const int was_open = slots->states[slot] == MEMPROF_SLOT_OPEN_;
    memprof_gpu_end(slots->zones[slot]);
    if (was_open)
        slots->states[slot] = MEMPROF_SLOT_ENDED_;
    pthread_mutex_unlock(&slots->lock);
    return was_open;
}

/* The caller holds the lock. */
static inline void memprof_slots_release_(memprof_slots_ *slots, uint32_t slot)
{
    slots->states[slot] = MEMPROF_SLOT_FREE_;
    slots->zones[slot] = 0;
    slots->spare[slots->spare_count++] = MEMPROF_CAST_(uint16_t, slot);
}

/*
 * Calibrates, unless that was done lately. read_ticks returns whether it could read the GPU's clock.
 * A reading can be preempted, so the quickest of three counts. It is paired with the time just after it,
 * so that no zone seems to run before it was issued.
 */
static inline void memprof_slots_calibrate_(memprof_slots_ *slots, int (*read_ticks)(void *, uint64_t *),
                                            void *context)
{
    uint64_t before_ns = MEMPROF_ASK_(monotonic_ns, );
    if (slots->calibrated_ns && before_ns - slots->calibrated_ns < MEMPROF_CALIBRATION_NS_)
        return;
    uint64_t ticks = 0, best_ticks = 0, best_ns = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        if (!read_ticks(context, &ticks))
            return;
        const uint64_t after_ns = MEMPROF_ASK_(monotonic_ns, );
        if (after_ns - before_ns < best_ns) {
            best_ns = after_ns - before_ns;
            best_ticks = ticks;
            slots->calibrated_ns = after_ns;
        }
        before_ns = after_ns;
    }
    memprof_gpu_calibrate(slots->gpu, best_ticks, slots->calibrated_ns);
}

#ifdef MEMPROF_DISABLE
#define MEMPROF_GPU_SCOPED_(type, end, begin) MEMPROF_SKIP_(begin)
#else
#define MEMPROF_GPU_SCOPED_(type, end, begin) \
    const type MEMPROF_UNIQUE_ __attribute__((cleanup(end), unused)) = begin
#endif

#endif
