/* A small imitation of a game engine, instrumented for memprof. */
#ifndef EXAMPLE_ENGINE_H
#define EXAMPLE_ENGINE_H

#include <stddef.h>
#include <stdint.h>

enum { ORANGE = 0xe08030, GREEN = 0x50a060, BLUE = 0x4080d0, GREY = 0x909090 };

/* work.c */
uint64_t now_ns(void);
/* Keeps the processor busy, as real work would. */
void compute(unsigned microseconds);
/* Fills a new block, or ends the program when there is none. */
void *filled(void *block, size_t size);

/* assets.c: a thread that loads images. */
void assets_start(void);
void assets_request(unsigned image);
void assets_stop(void);

/* world.c: physics on worker threads, and volumes in an arena. */
void world_start(void);
void world_load_level(unsigned level);
void world_update(unsigned frame);
void world_stop(void);

/* renderer.c */
void renderer_start(void);
void renderer_draw(unsigned frame);
void renderer_stop(void);

/* simulated_gpu.c: a queue that runs behind the CPU, with a 32-bit clock that drifts. */
#define GPU_TICK_NS 10.0
enum { GPU_VALID_BITS = 32 };
struct gpu_query {
    uint64_t ready_ns;
    uint32_t ticks;
};
uint32_t gpu_read_clock(void);
void gpu_draw(unsigned microseconds);
struct gpu_query gpu_write_timestamp(void);
int gpu_query_ready(const struct gpu_query *query);
void gpu_finish(void);

/* overlay.c: the engine's own view of its zones and pools. */
void overlay_log(void);

#endif
