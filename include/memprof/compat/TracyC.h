/* Tracy's C macros, recording into memprof. Those that end in a semicolon in Tracy 0.14 do so here. */
#ifndef MEMPROF_TRACY_C_H
#define MEMPROF_TRACY_C_H

#include "memprof_tracy.h"

enum TracyPlotFormatEnum {
    TracyPlotFormatNumber,
    TracyPlotFormatMemory,
    TracyPlotFormatPercentage,
    TracyPlotFormatWatt
};

enum TracyMessageSeverity {
    TracyMessageSeverityTrace,
    TracyMessageSeverityDebug,
    TracyMessageSeverityInfo,
    TracyMessageSeverityWarning,
    TracyMessageSeverityError,
    TracyMessageSeverityFatal
};

#ifdef TRACY_ENABLE
#include "memprof_tracy_c.h"
#else
typedef const void *TracyCZoneCtx, *TracyCLockCtx, *TracyCSharedLockCtx;
#define TracyCLockCtx(lock)
#define TracyCSharedLockCtx(lock)

/* A call, since programs may ignore the result. */
static inline __attribute__((always_inline, unused)) int memprof_tracy_no_(void)
{
    return 0;
}

static inline __attribute__((always_inline, unused)) void ___tracy_set_thread_name(const char *name)
{
    (void)name;
}
#endif

#define MEMPROF_TRACY_C_(...) MEMPROF_TRACY_DO_(__VA_ARGS__);
/* Earlier versions end these in a semicolon too, so code for them may leave its own out. */
#ifdef MEMPROF_TRACY_SEMICOLONS
#define MEMPROF_TRACY_C_CALL_ MEMPROF_TRACY_C_
#else
#define MEMPROF_TRACY_C_CALL_ MEMPROF_TRACY_DO_
#endif

#define MEMPROF_TRACY_C_ZONE_(context, begin) \
    MEMPROF_TRACY_DECLARE_(TracyCZoneCtx context = memprof_tracy_context_(begin);)

#define TracyCZoneNC(context, name, color, active) \
    MEMPROF_TRACY_C_ZONE_(context, MEMPROF_TRACY_BEGIN_(name, color, active))
#define TracyCZoneC(context, color, active) \
    MEMPROF_TRACY_C_ZONE_(context, MEMPROF_TRACY_BEGIN_FUNCTION_(color, active))
#define TracyCZoneN(context, name, active) TracyCZoneNC(context, name, 0, active)
#define TracyCZone(context, active) TracyCZoneC(context, 0, active)
#define TracyCZoneNCS(context, name, color, depth, active) TracyCZoneNC(context, name, color, active)
#define TracyCZoneCS(context, color, depth, active) TracyCZoneC(context, color, active)
#define TracyCZoneNS(context, name, depth, active) TracyCZoneN(context, name, active)
#define TracyCZoneS(context, depth, active) TracyCZone(context, active)

#define TracyCZoneEnd(context) MEMPROF_TRACY_C_(___tracy_emit_zone_end(context))
#define TracyCZoneText(context, text, length) MEMPROF_TRACY_C_(___tracy_emit_zone_text(context, text, length))
#define TracyCZoneName(context, name, length) MEMPROF_TRACY_C_(___tracy_emit_zone_name(context, name, length))
#define TracyCZoneTextF(context, ...) MEMPROF_TRACY_C_(___tracy_emit_zone_text_fmt(context, __VA_ARGS__))
#define TracyCZoneNameF(context, ...) MEMPROF_TRACY_C_(___tracy_emit_zone_name_fmt(context, __VA_ARGS__))
#define TracyCZoneColor(context, color) MEMPROF_TRACY_C_(___tracy_emit_zone_color(context, color))
#define TracyCZoneValue(context, value) MEMPROF_TRACY_C_(___tracy_emit_zone_value(context, value))

#define TracyCSetThreadName(name) MEMPROF_TRACY_C_(___tracy_set_thread_name(name))

#define TracyCFrameMarkNamed(set) MEMPROF_TRACY_C_(memprof_frame(set))
#define TracyCFrameMark TracyCFrameMarkNamed(MEMPROF_NULL_)
#define TracyCFrameMarkStart(set) MEMPROF_TRACY_C_(memprof_frame_start(set))
#define TracyCFrameMarkEnd(set) MEMPROF_TRACY_C_(memprof_frame_end(set))

#define TracyCPlot(name, value) MEMPROF_TRACY_C_(memprof_plot(name, MEMPROF_CAST_(double, value)))
#define TracyCPlotF TracyCPlot
#define TracyCPlotI TracyCPlot

#define TracyCMessageC(text, length, color) MEMPROF_TRACY_C_CALL_(memprof_tracy_message_(text, length, color))
#define TracyCMessage(text, length) TracyCMessageC(text, length, 0)
#define TracyCMessageLC(text, color) TracyCMessageC(text, MEMPROF_WHOLE, color)
#define TracyCMessageL(text) TracyCMessageLC(text, 0)
#define TracyCMessageCS(text, length, color, depth) TracyCMessageC(text, length, color)
#define TracyCMessageS(text, length, depth) TracyCMessage(text, length)
#define TracyCMessageLCS(text, color, depth) TracyCMessageLC(text, color)
#define TracyCMessageLS(text, depth) TracyCMessageL(text)
#define TracyCAppInfo(text, length) MEMPROF_TRACY_C_(___tracy_emit_message_appinfo(text, length))

#define TracyCAllocN(block, size, pool) MEMPROF_TRACY_C_CALL_(memprof_track_alloc(pool, block, size))
#define TracyCFreeN(block, pool) MEMPROF_TRACY_C_CALL_(memprof_track_free(pool, block))
#define TracyCMemoryDiscard(pool) MEMPROF_TRACY_C_(memprof_track_discard(pool))
#define TracyCAlloc(block, size) TracyCAllocN(block, size, MEMPROF_TRACY_POOL_)
#define TracyCFree(block) TracyCFreeN(block, MEMPROF_TRACY_POOL_)
#define TracyCAllocNS(block, size, depth, pool) TracyCAllocN(block, size, pool)
#define TracyCFreeNS(block, depth, pool) TracyCFreeN(block, pool)
#define TracyCMemoryDiscardS(pool, depth) MEMPROF_TRACY_C_CALL_(memprof_track_discard(pool))
#define TracyCAllocS(block, size, depth) TracyCAlloc(block, size)
#define TracyCFreeS(block, depth) TracyCFree(block)

#define TracyCSecureAlloc TracyCAlloc
#define TracyCSecureAllocN TracyCAllocN
#define TracyCSecureAllocS TracyCAllocS
#define TracyCSecureAllocNS TracyCAllocNS
#define TracyCSecureFree TracyCFree
#define TracyCSecureFreeN TracyCFreeN
#define TracyCSecureFreeS TracyCFreeS
#define TracyCSecureFreeNS TracyCFreeNS
#define TracyCSecureMemoryDiscard TracyCMemoryDiscard
#define TracyCSecureMemoryDiscardS TracyCMemoryDiscardS

#define TracyCIsConnected MEMPROF_TRACY_ASK_(0, memprof_present())
#define TracyCIsStarted MEMPROF_TRACY_ASK_(0, 1)

/* A lock has the name of the variable that it is announced to. */
#define MEMPROF_TRACY_C_ANNOUNCE_(announce, lock, description) \
    MEMPROF_TRACY_C_((lock) = __extension__({ \
                         static const struct ___tracy_source_location_data memprof_at_ = { \
                             description, __func__, TracyFile, TracyLine, 0}; \
                         announce(&memprof_at_); \
                     }))
#define MEMPROF_TRACY_C_BEFORE_(call) MEMPROF_TRACY_ASK_(memprof_tracy_no_(), call);

#define TracyCLockAnnounce(lock) MEMPROF_TRACY_C_ANNOUNCE_(___tracy_announce_lockable_ctx, lock, #lock)
#define TracyCLockTerminate(lock) MEMPROF_TRACY_C_(___tracy_terminate_lockable_ctx(lock))
#define TracyCLockBeforeLock(lock) MEMPROF_TRACY_C_BEFORE_(___tracy_before_lock_lockable_ctx(lock))
#define TracyCLockAfterLock(lock) MEMPROF_TRACY_C_(___tracy_after_lock_lockable_ctx(lock))
#define TracyCLockAfterUnlock(lock) MEMPROF_TRACY_C_(___tracy_after_unlock_lockable_ctx(lock))
#define TracyCLockAfterTryLock(lock, acquired) \
    MEMPROF_TRACY_C_(___tracy_after_try_lock_lockable_ctx(lock, acquired))
#define TracyCLockCustomName(lock, name, length) \
    MEMPROF_TRACY_C_(___tracy_custom_name_lockable_ctx(lock, name, length))
#define TracyCLockMark(lock) MEMPROF_TRACY_IGNORE_(lock);

#define TracyCSharedLockAnnounce(lock) \
    MEMPROF_TRACY_C_ANNOUNCE_(___tracy_announce_shared_lockable_ctx, lock, #lock)
#define TracyCSharedLockTerminate(lock) MEMPROF_TRACY_C_(___tracy_terminate_shared_lockable_ctx(lock))
#define TracyCSharedLockBeforeLock(lock) \
    MEMPROF_TRACY_C_BEFORE_(___tracy_before_lock_shared_lockable_ctx(lock))
#define TracyCSharedLockAfterLock(lock) MEMPROF_TRACY_C_(___tracy_after_lock_shared_lockable_ctx(lock))
#define TracyCSharedLockAfterUnlock(lock) MEMPROF_TRACY_C_(___tracy_after_unlock_shared_lockable_ctx(lock))
#define TracyCSharedLockAfterTryLock(lock, acquired) \
    MEMPROF_TRACY_C_(___tracy_after_try_lock_shared_lockable_ctx(lock, acquired))
#define TracyCSharedLockBeforeSharedLock(lock) \
    MEMPROF_TRACY_C_BEFORE_(___tracy_before_lock_shared_shared_lockable_ctx(lock))
#define TracyCSharedLockAfterSharedLock(lock) \
    MEMPROF_TRACY_C_(___tracy_after_lock_shared_shared_lockable_ctx(lock))
#define TracyCSharedLockAfterSharedUnlock(lock) \
    MEMPROF_TRACY_C_(___tracy_after_unlock_shared_shared_lockable_ctx(lock))
#define TracyCSharedLockAfterTrySharedLock(lock, acquired) \
    MEMPROF_TRACY_C_(___tracy_after_try_lock_shared_shared_lockable_ctx(lock, acquired))
#define TracyCSharedLockCustomName(lock, name, length) \
    MEMPROF_TRACY_C_(___tracy_custom_name_shared_lockable_ctx(lock, name, length))
#define TracyCSharedLockMark(lock) MEMPROF_TRACY_IGNORE_(lock);

#define TracyCFiberEnter(fiber) MEMPROF_TRACY_C_(memprof_fiber_enter(fiber))
#define TracyCFiberLeave MEMPROF_TRACY_C_(memprof_fiber_leave())

#define TracyCFrameImage(image, width, height, offset, flip) \
    MEMPROF_TRACY_IGNORE_(((void)(image), (void)(width), (void)(height), (void)(offset), (void)(flip)));
#define TracyCPlotConfig(name, format, step, fill, color) \
    MEMPROF_TRACY_IGNORE_(((void)(name), (void)(format), (void)(step), (void)(fill), (void)(color)));
#define TracyCBeginSamplingProfiling() \
    MEMPROF_TRACY_ASK_(memprof_tracy_no_(), ___tracy_begin_sampling_profiling())
#define TracyCEndSamplingProfiling() ((void)0)

#endif
