/*
 * Instrumentation for memprof: zones, pools, frames, messages and plots. For C11 and C++, with no link flag.
 * Without the shim each call costs one branch; with -DMEMPROF_DISABLE, nothing.
 * Every string is copied, and names are compared by their text.
 */
#ifndef MEMPROF_H
#define MEMPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A place in the source where a zone begins. It must be static and writable. */
typedef struct memprof_site {
    const char *name; /* NULL: the function's name */
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t color; /* 0xRRGGBB, or 0 for none */
    uint32_t id;    /* starts as 0; the shim's */
} memprof_site;

/* A running zone; 0 when it is not being recorded. */
typedef uint32_t memprof_zone;

typedef struct memprof_zone_times {
    char name[64];
    uint64_t calls, total_ns, self_ns;                   /* since the process began */
    uint64_t frame_calls, frame_total_ns, frame_self_ns; /* in the last finished frame */
} memprof_zone_times;

typedef struct memprof_pool_totals {
    char name[64];
    uint64_t live_bytes, live_count, peak_bytes, total_bytes, total_count;
} memprof_pool_totals;

enum memprof_frame_edge { MEMPROF_FRAME_BOUNDARY, MEMPROF_FRAME_START, MEMPROF_FRAME_END };

/* As a length: the text ends at its first NUL. */
#define MEMPROF_WHOLE SIZE_MAX

/* What the shim offers. Use the functions and macros below instead. */
struct memprof_api {
    memprof_zone (*zone_begin)(memprof_site *site);
    memprof_zone (*zone_begin_named)(const memprof_site *site, const char *name, size_t length);
    void (*zone_end)(memprof_zone zone);
    void (*zone_name)(memprof_zone zone, const char *name, size_t length);
    void (*zone_text)(memprof_zone zone, const char *text, size_t length);
    void (*zone_value)(memprof_zone zone, uint64_t value);
    void (*zone_color)(memprof_zone zone, uint32_t color);
    uint32_t (*pool_enter)(const char *pool);
    void (*pool_leave)(uint32_t outer);
    void (*tag)(const void *block, const char *pool);
    void (*track_alloc)(const char *pool, const void *block, size_t size);
    void (*track_free)(const char *pool, const void *block);
    void (*track_discard)(const char *pool);
    void (*frame)(const char *set, enum memprof_frame_edge edge);
    void (*message)(const char *text, size_t length, uint32_t color);
    void (*plot)(const char *name, double value);
    void (*thread_name)(const char *name);
    size_t (*read_zones)(memprof_zone_times *zones, size_t capacity);
    size_t (*read_pools)(memprof_pool_totals *pools, size_t capacity);
};

#ifdef __cplusplus
}
#endif

#endif
