/*
 * GPU zones for OpenGL 3.3, or ES with EXT_disjoint_timer_query. It needs no GL header or library, and never
 * waits for the GPU. Use a memprof_gl only while its GL context is current. Every function accepts NULL,
 * which is what creation returns without the shim or without a timer.
 */
#ifndef MEMPROF_GL_H
#define MEMPROF_GL_H

#include <string.h>

#include "gpu_slots.h"

typedef struct memprof_gl_functions {
    const unsigned char *(*GetString)(unsigned name); /* NULL: GL_GPU_DISJOINT_EXT is not watched */
    void (*GetInteger64v)(unsigned name, int64_t *value);
    void (*GenQueries)(int count, unsigned *queries);
    void (*QueryCounter)(unsigned query, unsigned target);
    void (*GetQueryiv)(unsigned target, unsigned name, int *value);
    void (*GetQueryObjectui64v)(unsigned query, unsigned name, uint64_t *value);
    void (*DeleteQueries)(int count, const unsigned *queries); /* only memprof_gl_destroy needs it */
} memprof_gl_functions;

typedef struct memprof_gl {
    memprof_slots_ slots;
    memprof_gl_functions call;
    int embedded, has_clock;
    unsigned queries[MEMPROF_SLOT_COUNT_][2];
} memprof_gl;

typedef struct memprof_gl_zone {
    memprof_gl *gl;
    uint32_t slot;
} memprof_gl_zone;

/* As eglGetProcAddress and glfwGetProcAddress. */
typedef void (*memprof_gl_procedure)(void);
typedef memprof_gl_procedure (*memprof_gl_loader)(const char *name);

enum {
    MEMPROF_GL_VERSION_ = 0x1F02,
    MEMPROF_GL_QUERY_COUNTER_BITS_ = 0x8864,
    MEMPROF_GL_QUERY_RESULT_ = 0x8866,
    MEMPROF_GL_QUERY_RESULT_AVAILABLE_ = 0x8867,
    MEMPROF_GL_TIMESTAMP_ = 0x8E28,
    MEMPROF_GL_GPU_DISJOINT_ = 0x8FBB
};

static inline int memprof_gl_version_is_(const memprof_gl_functions *call, const char *start)
{
    const void *version = call->GetString ? call->GetString(MEMPROF_GL_VERSION_) : MEMPROF_NULL_;
    return version && strncmp(MEMPROF_CAST_(const char *, version), start, strlen(start)) == 0;
}

static inline int memprof_gl_read_ticks_(void *context, uint64_t *ticks)
{
    int64_t now = 0;
    const memprof_gl *gl = MEMPROF_CAST_(const memprof_gl *, context);
    if (gl->has_clock)
        gl->call.GetInteger64v(MEMPROF_GL_TIMESTAMP_, &now);
    *ticks = MEMPROF_CAST_(uint64_t, now);
    return now != 0;
}

/* Whether an ES clock has jumped since the last call, which spoils the queries in flight. */
static inline int memprof_gl_was_disjoint_(memprof_gl *gl)
{
    int64_t disjoint = 0;
    if (gl->embedded)
        gl->call.GetInteger64v(MEMPROF_GL_GPU_DISJOINT_, &disjoint);
    return disjoint != 0;
}

/* For a program that has loaded the functions itself. They are copied. */
static inline memprof_gl *memprof_gl_create_with(const char *name, const memprof_gl_functions *call)
{
    if (!memprof_present())
        return MEMPROF_NULL_;
    int bits = 0;
    if (call->GetInteger64v && call->GenQueries && call->QueryCounter && call->GetQueryiv &&
        call->GetQueryObjectui64v)
        call->GetQueryiv(MEMPROF_GL_TIMESTAMP_, MEMPROF_GL_QUERY_COUNTER_BITS_, &bits);
    memprof_gl *gl = MEMPROF_CAST_(memprof_gl *,
                                   memprof_slots_create_(sizeof *gl, name, 1, MEMPROF_CAST_(uint32_t, bits)));
    if (gl) {
        gl->call = *call;
        gl->embedded = memprof_gl_version_is_(call, "OpenGL ES");
        /* There Mesa would answer with an error, which the program would take for its own. */
        gl->has_clock = !memprof_gl_version_is_(call, "OpenGL ES 2");
        memprof_gl_was_disjoint_(gl);
        memprof_slots_calibrate_(&gl->slots, memprof_gl_read_ticks_, gl);
    }
    return gl;
}

static inline void memprof_gl_load_(void *function, memprof_gl_loader load, const char *name)
{
    const memprof_gl_procedure procedure = load(name);
    memcpy(function, &procedure, sizeof procedure);
}

static inline memprof_gl *memprof_gl_create(const char *name, memprof_gl_loader load)
{
    if (!memprof_present())
        return MEMPROF_NULL_;
    memprof_gl_functions call;
    memprof_gl_load_(&call.GetString, load, "glGetString");
    const int es = memprof_gl_version_is_(&call, "OpenGL ES"),
              es_2 = memprof_gl_version_is_(&call, "OpenGL ES 2");
    memprof_gl_load_(&call.GetInteger64v, load, es_2 ? "glGetInteger64vEXT" : "glGetInteger64v");
    memprof_gl_load_(&call.GenQueries, load, es ? "glGenQueriesEXT" : "glGenQueries");
    memprof_gl_load_(&call.DeleteQueries, load, es ? "glDeleteQueriesEXT" : "glDeleteQueries");
    memprof_gl_load_(&call.QueryCounter, load, es ? "glQueryCounterEXT" : "glQueryCounter");
    memprof_gl_load_(&call.GetQueryiv, load, es ? "glGetQueryivEXT" : "glGetQueryiv");
    memprof_gl_load_(&call.GetQueryObjectui64v, load,
                     es ? "glGetQueryObjectui64vEXT" : "glGetQueryObjectui64v");
    return memprof_gl_create_with(name, &call);
}

static inline memprof_gl_zone memprof_gl_begin(memprof_gl *gl, const char *name, uint32_t color)
{
    memprof_gl_zone zone = {gl, 0};
    if (MEMPROF_ENABLED_ && gl)
        zone.slot = memprof_slots_begin_(&gl->slots, MEMPROF_NULL_, name, color);
    if (zone.slot) {
        unsigned *queries = gl->queries[zone.slot];
        if (!queries[0])
            gl->call.GenQueries(2, queries);
        gl->call.QueryCounter(queries[0], MEMPROF_GL_TIMESTAMP_);
    }
    return zone;
}

static inline void memprof_gl_end(memprof_gl_zone zone)
{
    if (MEMPROF_ENABLED_ && zone.slot && memprof_slots_end_(&zone.gl->slots, zone.slot))
        zone.gl->call.QueryCounter(zone.gl->queries[zone.slot][1], MEMPROF_GL_TIMESTAMP_);
}

/* Reports the zone in a slot if the GPU has finished it, and returns whether it has. */
static inline int memprof_gl_report_(memprof_gl *gl, uint32_t slot)
{
    uint64_t available = 0, start_ticks = 0, end_ticks = 0;
    /* Queries finish in order, so reading the start does not wait either. */
    gl->call.GetQueryObjectui64v(gl->queries[slot][1], MEMPROF_GL_QUERY_RESULT_AVAILABLE_, &available);
    if (!available)
        return 0;
    gl->call.GetQueryObjectui64v(gl->queries[slot][0], MEMPROF_GL_QUERY_RESULT_, &start_ticks);
    gl->call.GetQueryObjectui64v(gl->queries[slot][1], MEMPROF_GL_QUERY_RESULT_, &end_ticks);
    memprof_gpu_times(gl->slots.zones[slot], start_ticks, end_ticks);
    return 1;
}

/* Reports the zones that the GPU has finished. Call it once a frame, with no GL_QUERY_BUFFER bound. */
static inline void memprof_gl_collect(memprof_gl *gl)
{
    if (!MEMPROF_ENABLED_ || !gl)
        return;
    memprof_slots_ *slots = &gl->slots;
    const int disjoint = memprof_gl_was_disjoint_(gl);
    pthread_mutex_lock(&slots->lock);
    for (uint32_t slot = slots->highest; slot > 0; slot--) {
        if (slots->states[slot] != MEMPROF_SLOT_ENDED_)
            continue;
        if (disjoint)
            memprof_gpu_drop(slots->zones[slot]);
        if (disjoint || memprof_gl_report_(gl, slot))
            memprof_slots_release_(slots, slot);
    }
    if (disjoint)
        slots->calibrated_ns = 0;
    memprof_slots_calibrate_(slots, memprof_gl_read_ticks_, gl);
    pthread_mutex_unlock(&slots->lock);
}

/* Collects once more. Call glFinish first, or the zones in flight are lost. */
static inline void memprof_gl_destroy(memprof_gl *gl)
{
    if (!MEMPROF_ENABLED_ || !gl)
        return;
    gl->slots.calibrated_ns = 0;
    memprof_gl_collect(gl);
    for (uint32_t slot = 1; slot <= gl->slots.highest; slot++)
        gl->call.DeleteQueries(2, gl->queries[slot]);
    memprof_slots_destroy_(&gl->slots);
}

static inline void memprof_gl_cleanup_(const memprof_gl_zone *zone)
{
    memprof_gl_end(*zone);
}

/* Times the GL commands of the enclosing scope. */
#define MEMPROF_GL_ZONE(gl, name) MEMPROF_GL_ZONE_COLOR(gl, name, 0)
#define MEMPROF_GL_ZONE_COLOR(gl, name, color) \
    MEMPROF_GPU_SCOPED_(memprof_gl_zone, memprof_gl_cleanup_, memprof_gl_begin(gl, name, color))

#endif
