/* From a GPU's ticks to the capture's nanoseconds, across wrap-around and drift. */
#ifndef MP_COLLECTOR_GPU_CLOCK_H
#define MP_COLLECTOR_GPU_CLOCK_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Both clocks at one moment. */
struct mp_gpu_reading {
    uint64_t ticks;
    int64_t ns;
};

struct mp_gpu_clock {
    double nominal_tick_ns, tick_ns; /* as the program gave it, and as measured */
    uint32_t valid_bits;
    GArray *readings; /* rising, with their ticks unwrapped */
};

void mp_gpu_clock_init(struct mp_gpu_clock *clock, double tick_ns, uint32_t valid_bits);
void mp_gpu_clock_destroy(struct mp_gpu_clock *clock);

/* Forgets all readings but this one. */
void mp_gpu_clock_restart(struct mp_gpu_clock *clock, struct mp_gpu_reading reading);

/* The rest need a reading. */
struct mp_gpu_reading mp_gpu_clock_latest(const struct mp_gpu_clock *clock);

/* Whether drift cannot explain the reading. */
bool mp_gpu_clock_has_jumped(const struct mp_gpu_clock *clock, struct mp_gpu_reading reading);

/* False, and no change, if it is so soon after the latest that it would measure only noise. */
bool mp_gpu_clock_add(struct mp_gpu_clock *clock, struct mp_gpu_reading reading);

/* Of all the moments at which the wrapping clock showed `ticks`, the one nearest to near_ns. */
uint64_t mp_gpu_clock_unwrap(const struct mp_gpu_clock *clock, uint64_t ticks, int64_t near_ns);

/* Interpolates between readings, so later ticks never give an earlier time. */
int64_t mp_gpu_clock_ns(const struct mp_gpu_clock *clock, uint64_t unwrapped_ticks);

#endif
