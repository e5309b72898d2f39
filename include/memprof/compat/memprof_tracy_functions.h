/*
 * Private: Tracy's C functions, less their prefix. TracyC.h makes inline functions of them, and
 * memprof_tracy_exports.h symbols, so this file has no guard.
 */
#define MEMPROF_TRACY_LOCATION_ const struct ___tracy_source_location_data *

/* Recording needs no start, and sampling is --cpu's. */
#define MEMPROF_TRACY_IDLE_(name) \
    MEMPROF_TRACY_FUNCTION_(void, name, (void)) \
    { \
    }
#define MEMPROF_TRACY_ANSWER_(name, answer) \
    MEMPROF_TRACY_FUNCTION_(int32_t, name, (void)) \
    { \
        return answer; \
    }
/* clang-format off */
MEMPROF_TRACY_IDLE_(startup_profiler)
MEMPROF_TRACY_IDLE_(shutdown_profiler)
MEMPROF_TRACY_IDLE_(init_thread)
MEMPROF_TRACY_IDLE_(end_sampling_profiling)
MEMPROF_TRACY_IDLE_(end_sampling_profiler)
MEMPROF_TRACY_ANSWER_(begin_sampling_profiling, 0)
MEMPROF_TRACY_ANSWER_(begin_sampling_profiler, 0)
MEMPROF_TRACY_ANSWER_(profiler_started, 1)
MEMPROF_TRACY_ANSWER_(connected, memprof_present())

/* A function that is one call. */
#define MEMPROF_TRACY_DOES_(name, parameters, call) \
    MEMPROF_TRACY_FUNCTION_(void, name, parameters) { call; }
#define MEMPROF_TRACY_UNUSED_ __attribute__((unused))
#define MEMPROF_TRACY_DEPTH_ int32_t depth MEMPROF_TRACY_UNUSED_

MEMPROF_TRACY_FUNCTION_(int64_t, get_time, (void)) { return memprof_tracy_time_(); }
MEMPROF_TRACY_DOES_(set_thread_name, (const char *name), memprof_tracy_name_thread_(name))
MEMPROF_TRACY_DOES_(fiber_enter, (const char *fiber), memprof_fiber_enter(fiber))
MEMPROF_TRACY_DOES_(fiber_leave, (void), memprof_fiber_leave())

MEMPROF_TRACY_DOES_(emit_frame_mark, (const char *set), memprof_frame(set))
MEMPROF_TRACY_DOES_(emit_frame_mark_start, (const char *set), memprof_frame_start(set))
MEMPROF_TRACY_DOES_(emit_frame_mark_end, (const char *set), memprof_frame_end(set))
MEMPROF_TRACY_DOES_(emit_frame_image,
                    (const void *image, uint16_t width, uint16_t height, uint8_t offset, int32_t flip),
                    ((void)image, (void)width, (void)height, (void)offset, (void)flip))

MEMPROF_TRACY_DOES_(emit_plot, (const char *name, double value), memprof_plot(name, value))
MEMPROF_TRACY_DOES_(emit_plot_float, (const char *name, float value),
                    memprof_plot(name, MEMPROF_CAST_(double, value)))
MEMPROF_TRACY_DOES_(emit_plot_int, (const char *name, int64_t value),
                    memprof_plot(name, MEMPROF_CAST_(double, value)))
MEMPROF_TRACY_DOES_(emit_plot_config,
                    (const char *name, int32_t format, int32_t step, int32_t fill, uint32_t color),
                    ((void)name, (void)format, (void)step, (void)fill, (void)color))

MEMPROF_TRACY_DOES_(emit_message, (const char *text, size_t length, MEMPROF_TRACY_DEPTH_),
                    memprof_tracy_message_(text, length, 0))
MEMPROF_TRACY_DOES_(emit_messageL, (const char *text, MEMPROF_TRACY_DEPTH_), memprof_message(text))
MEMPROF_TRACY_DOES_(emit_messageC, (const char *text, size_t length, uint32_t color, MEMPROF_TRACY_DEPTH_),
                    memprof_tracy_message_(text, length, color))
MEMPROF_TRACY_DOES_(emit_messageLC, (const char *text, uint32_t color, MEMPROF_TRACY_DEPTH_),
                    memprof_message_color(text, color))
MEMPROF_TRACY_DOES_(emit_message_appinfo, (const char *text, size_t length),
                    memprof_tracy_message_(text, length, 0))
MEMPROF_TRACY_DOES_(emit_logString,
                    (int8_t severity MEMPROF_TRACY_UNUSED_, int32_t color, MEMPROF_TRACY_DEPTH_, size_t length,
                     const char *text),
                    memprof_tracy_message_(text, length, MEMPROF_CAST_(uint32_t, color)))
MEMPROF_TRACY_DOES_(emit_logStringL,
                    (int8_t severity MEMPROF_TRACY_UNUSED_, int32_t color, MEMPROF_TRACY_DEPTH_, const char *text),
                    memprof_message_color(text, MEMPROF_CAST_(uint32_t, color)))

/* Before 0.14 these have `secure`. It is not read, so callers of either kind are served. */
#define MEMPROF_TRACY_SECURE_ int32_t secure MEMPROF_TRACY_UNUSED_
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_alloc, (const void *block, size_t size, MEMPROF_TRACY_SECURE_),
                    memprof_track_alloc(MEMPROF_TRACY_POOL_, block, size))
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_alloc_callstack,
                    (const void *block, size_t size, MEMPROF_TRACY_DEPTH_, MEMPROF_TRACY_SECURE_),
                    memprof_track_alloc(MEMPROF_TRACY_POOL_, block, size))
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_free, (const void *block, MEMPROF_TRACY_SECURE_),
                    memprof_track_free(MEMPROF_TRACY_POOL_, block))
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_free_callstack, (const void *block, MEMPROF_TRACY_DEPTH_, MEMPROF_TRACY_SECURE_),
                    memprof_track_free(MEMPROF_TRACY_POOL_, block))
MEMPROF_TRACY_DOES_(emit_memory_discard, (const char *pool, MEMPROF_TRACY_SECURE_), memprof_track_discard(pool))
MEMPROF_TRACY_DOES_(emit_memory_discard_callstack, (const char *pool, MEMPROF_TRACY_SECURE_, MEMPROF_TRACY_DEPTH_),
                    memprof_track_discard(pool))

/* The order of the events of all threads is known anyway, so a serial function is like its plain twin. */
#define MEMPROF_TRACY_GPU_(name, type, call) \
    MEMPROF_TRACY_DOES_(emit_gpu_##name, (const struct ___tracy_gpu_##type##_data data), call) \
    MEMPROF_TRACY_DOES_(emit_gpu_##name##_serial, (const struct ___tracy_gpu_##type##_data data), call)
#define MEMPROF_TRACY_GPU_BEGIN_AT_ \
    memprof_tracy_gpu_begin_(data.context, data.queryId, \
                             MEMPROF_TRACY_SITE_AT_(MEMPROF_TRACY_POINTER_(MEMPROF_TRACY_LOCATION_, data.srcloc)))
#define MEMPROF_TRACY_GPU_CALIBRATE_ \
    memprof_gpu_calibrate(memprof_tracy_gpu_(data.context), MEMPROF_CAST_(uint64_t, data.gpuTime), 0)
MEMPROF_TRACY_GPU_(new_context, new_context,
                   memprof_tracy_gpu_create_(data.context, data.type, data.period, data.gpuTime, 0))
MEMPROF_TRACY_GPU_(context_name, context_name,
                   memprof_tracy_gpu_name_(memprof_tracy_gpu_(data.context), data.name, data.len))
MEMPROF_TRACY_GPU_(calibration, calibration, MEMPROF_TRACY_GPU_CALIBRATE_)
MEMPROF_TRACY_GPU_(time_sync, time_sync, MEMPROF_TRACY_GPU_CALIBRATE_)
MEMPROF_TRACY_GPU_(zone_begin, zone_begin, MEMPROF_TRACY_GPU_BEGIN_AT_)
MEMPROF_TRACY_GPU_(zone_begin_callstack, zone_begin_callstack, MEMPROF_TRACY_GPU_BEGIN_AT_)
MEMPROF_TRACY_GPU_(zone_begin_alloc, zone_begin, memprof_tracy_gpu_begin_(data.context, data.queryId, data.srcloc))
MEMPROF_TRACY_GPU_(zone_begin_alloc_callstack, zone_begin_callstack,
                   memprof_tracy_gpu_begin_(data.context, data.queryId, data.srcloc))
MEMPROF_TRACY_GPU_(zone_end, zone_end, memprof_tracy_gpu_end_(data.context, data.queryId))
MEMPROF_TRACY_GPU_(time, time, memprof_tracy_gpu_time_(data.context, data.queryId, data.gpuTime))

/* `type` is lockable or shared_lockable, `verb` nothing or shared_, and `kind` the kind of user. */
#define MEMPROF_TRACY_LOCKING_(type, verb, kind) \
    MEMPROF_TRACY_FUNCTION_(int32_t, before_lock_##verb##type##_ctx, (struct __tracy_##type##_context_data *lock)) \
    { \
        memprof_tracy_before_lock_(&lock->state, kind); \
        return 1; \
    } \
    MEMPROF_TRACY_DOES_(after_lock_##verb##type##_ctx, (struct __tracy_##type##_context_data *lock), \
                        memprof_tracy_after_lock_(&lock->state, kind)) \
    MEMPROF_TRACY_DOES_(after_unlock_##verb##type##_ctx, (struct __tracy_##type##_context_data *lock), \
                        memprof_tracy_after_unlock_(&lock->state, kind)) \
    MEMPROF_TRACY_DOES_(after_try_lock_##verb##type##_ctx, \
                        (struct __tracy_##type##_context_data *lock, int32_t acquired), \
                        memprof_tracy_after_try_lock_(&lock->state, kind, acquired))
#define MEMPROF_TRACY_LOCK_(type) \
    MEMPROF_TRACY_FUNCTION_(struct __tracy_##type##_context_data *, announce_##type##_ctx, \
                            (MEMPROF_TRACY_LOCATION_ at)) \
    { \
        return MEMPROF_CAST_(struct __tracy_##type##_context_data *, memprof_tracy_announce_lock_(at)); \
    } \
    MEMPROF_TRACY_DOES_(terminate_##type##_ctx, (struct __tracy_##type##_context_data *lock), \
                        memprof_tracy_terminate_lock_(lock)) \
    MEMPROF_TRACY_DOES_(mark_##type##_ctx, (struct __tracy_##type##_context_data *lock, MEMPROF_TRACY_LOCATION_ at), \
                        ((void)lock, (void)at)) \
    MEMPROF_TRACY_DOES_(custom_name_##type##_ctx, \
                        (struct __tracy_##type##_context_data *lock, const char *name, size_t length), \
                        memprof_tracy_name_lock_(&lock->state, name, length)) \
    MEMPROF_TRACY_LOCKING_(type, , MEMPROF_TRACY_EXCLUSIVE_)
MEMPROF_TRACY_LOCK_(lockable)
MEMPROF_TRACY_LOCK_(shared_lockable)
MEMPROF_TRACY_LOCKING_(shared_lockable, shared_, MEMPROF_TRACY_SHARED_)

/* The arguments of the rest lie differently from one version of Tracy to another. Their symbols sort that out. */
#ifndef MEMPROF_TRACY_EXPORTS_H
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_alloc_named, (const void *block, size_t size, MEMPROF_TRACY_SECURE_, const char *pool),
                    memprof_track_alloc(pool, block, size))
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_alloc_callstack_named,
                    (const void *block, size_t size, MEMPROF_TRACY_DEPTH_, MEMPROF_TRACY_SECURE_, const char *pool),
                    memprof_track_alloc(pool, block, size))
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_free_named, (const void *block, MEMPROF_TRACY_SECURE_, const char *pool),
                    memprof_track_free(pool, block))
MEMPROF_UNREAD_(1)
MEMPROF_TRACY_DOES_(emit_memory_free_callstack_named,
                    (const void *block, MEMPROF_TRACY_DEPTH_, MEMPROF_TRACY_SECURE_, const char *pool),
                    memprof_track_free(pool, block))

MEMPROF_TRACY_FUNCTION_(uint64_t, alloc_srcloc_name,
                        (uint32_t line, const char *file, size_t file_length, const char *function,
                         size_t function_length, const char *name, size_t name_length, uint32_t color))
{
    return MEMPROF_TRACY_ALLOCATED_(
        memprof_tracy_site_(line, file, file_length, function, function_length, name, name_length, color));
}

MEMPROF_TRACY_FUNCTION_(uint64_t, alloc_srcloc,
                        (uint32_t line, const char *file, size_t file_length, const char *function,
                         size_t function_length, uint32_t color))
{
    return ___tracy_alloc_srcloc_name(line, file, file_length, function, function_length, MEMPROF_NULL_, 0, color);
}

#define MEMPROF_TRACY_BEGINS_(name, parameters, site) \
    MEMPROF_TRACY_FUNCTION_(TracyCZoneCtx, name, parameters) \
    { \
        return memprof_tracy_context_(active ? memprof_tracy_begin_(site) : 0); \
    }
MEMPROF_TRACY_BEGINS_(emit_zone_begin, (MEMPROF_TRACY_LOCATION_ at, int32_t active), MEMPROF_TRACY_SITE_AT_(at))
MEMPROF_TRACY_BEGINS_(emit_zone_begin_callstack, (MEMPROF_TRACY_LOCATION_ at, MEMPROF_TRACY_DEPTH_, int32_t active),
                      MEMPROF_TRACY_SITE_AT_(at))
MEMPROF_TRACY_BEGINS_(emit_zone_begin_alloc, (uint64_t at, int32_t active), at)
MEMPROF_TRACY_BEGINS_(emit_zone_begin_alloc_callstack, (uint64_t at, MEMPROF_TRACY_DEPTH_, int32_t active), at)

MEMPROF_TRACY_DOES_(emit_zone_end, (TracyCZoneCtx zone), memprof_zone_end(memprof_tracy_zone_(zone)))
MEMPROF_TRACY_DOES_(emit_zone_text, (TracyCZoneCtx zone, const char *text, size_t length),
                    memprof_tracy_label_zone_(memprof_tracy_zone_(zone), MEMPROF_TRACY_TEXT_, text, length))
MEMPROF_TRACY_DOES_(emit_zone_name, (TracyCZoneCtx zone, const char *name, size_t length),
                    memprof_tracy_label_zone_(memprof_tracy_zone_(zone), MEMPROF_TRACY_NAME_, name, length))
MEMPROF_TRACY_DOES_(emit_zone_color, (TracyCZoneCtx zone, uint32_t color),
                    memprof_zone_color(memprof_tracy_zone_(zone), color))
MEMPROF_TRACY_DOES_(emit_zone_value, (TracyCZoneCtx zone, uint64_t value),
                    memprof_zone_value(memprof_tracy_zone_(zone), value))

/* A function that reads `...` cannot be inlined. */
#define MEMPROF_TRACY_FORMATS_(name, label) \
    static inline __attribute__((format(printf, 2, 3))) void \
    ___tracy_##name(TracyCZoneCtx, const char *, ...) __asm__("memprof_tracy_inline_" #name); \
    static inline void ___tracy_##name(TracyCZoneCtx zone, const char *format, ...) \
    { \
        MEMPROF_TRACY_FORMAT_(memprof_tracy_zone_(zone), label, format); \
    }
MEMPROF_TRACY_FORMATS_(emit_zone_text_fmt, MEMPROF_TRACY_TEXT_)
MEMPROF_TRACY_FORMATS_(emit_zone_name_fmt, MEMPROF_TRACY_NAME_)
#endif
/* clang-format on */
