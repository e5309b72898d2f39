/* Tracy's C macros, recording into memprof. Like Tracy's, the statements bring their own semicolon. */
#ifndef MEMPROF_TRACY_C_H
#define MEMPROF_TRACY_C_H

#include "memprof_tracy.h"

enum TracyPlotFormatEnum {
    TracyPlotFormatNumber,
    TracyPlotFormatMemory,
    TracyPlotFormatPercentage,
    TracyPlotFormatWatt
};

/* Programs store this, and test its fields. */
typedef struct ___tracy_c_zone_context {
    uint32_t id;
    int32_t active;
} TracyCZoneCtx;

typedef const void *TracyCLockCtx;

#ifdef TRACY_ENABLE
struct ___tracy_source_location_data {
    const char *name, *function, *file;
    uint32_t line, color;
};

MEMPROF_INLINE_ TracyCZoneCtx memprof_tracy_context_(memprof_zone zone)
{
    const TracyCZoneCtx context = {zone, zone != 0};
    return context;
}

MEMPROF_INLINE_ TracyCZoneCtx ___tracy_emit_zone_begin(const struct ___tracy_source_location_data *at,
                                                       int32_t active)
{
    return memprof_tracy_context_(
        active ? memprof_tracy_begin_at_(at->name, at->function, at->file, at->line, at->color) : 0);
}

MEMPROF_INLINE_ void ___tracy_emit_zone_end(TracyCZoneCtx context)
{
    memprof_zone_end(context.id);
}
#endif

/* A call, since programs may ignore the result. */
static inline __attribute__((always_inline)) int memprof_tracy_not_sampling_(void)
{
    return 0;
}

#define MEMPROF_TRACY_C_(...) MEMPROF_TRACY_DO_(__VA_ARGS__);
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
#define TracyCZoneText(context, text, length) \
    MEMPROF_TRACY_C_(memprof_tracy_label_zone_((context).id, MEMPROF_TRACY_TEXT_, text, length))
#define TracyCZoneName(context, name, length) \
    MEMPROF_TRACY_C_(memprof_tracy_label_zone_((context).id, MEMPROF_TRACY_NAME_, name, length))
#define TracyCZoneTextF(context, ...) \
    MEMPROF_TRACY_C_(memprof_tracy_format_((context).id, MEMPROF_TRACY_TEXT_, __VA_ARGS__))
#define TracyCZoneNameF(context, ...) \
    MEMPROF_TRACY_C_(memprof_tracy_format_((context).id, MEMPROF_TRACY_NAME_, __VA_ARGS__))
#define TracyCZoneColor(context, color) MEMPROF_TRACY_C_(memprof_zone_color((context).id, color))
#define TracyCZoneValue(context, value) MEMPROF_TRACY_C_(memprof_zone_value((context).id, value))

#define TracyCSetThreadName(name) MEMPROF_TRACY_C_(memprof_thread_name(name))

#define TracyCFrameMarkNamed(set) MEMPROF_TRACY_C_(memprof_frame(set))
#define TracyCFrameMark TracyCFrameMarkNamed(MEMPROF_NULL_)
#define TracyCFrameMarkStart(set) MEMPROF_TRACY_C_(memprof_frame_start(set))
#define TracyCFrameMarkEnd(set) MEMPROF_TRACY_C_(memprof_frame_end(set))

#define TracyCPlot(name, value) MEMPROF_TRACY_C_(memprof_plot(name, MEMPROF_CAST_(double, value)))
#define TracyCPlotF TracyCPlot
#define TracyCPlotI TracyCPlot

#define TracyCMessageC(text, length, color) MEMPROF_TRACY_C_(memprof_tracy_message_(text, length, color))
#define TracyCMessage(text, length) TracyCMessageC(text, length, 0)
#define TracyCMessageLC(text, color) TracyCMessageC(text, MEMPROF_WHOLE, color)
#define TracyCMessageL(text) TracyCMessageLC(text, 0)
#define TracyCMessageCS(text, length, color, depth) TracyCMessageC(text, length, color)
#define TracyCMessageS(text, length, depth) TracyCMessage(text, length)
#define TracyCMessageLCS(text, color, depth) TracyCMessageLC(text, color)
#define TracyCMessageLS(text, depth) TracyCMessageL(text)
#define TracyCAppInfo TracyCMessage

#define TracyCAllocN(block, size, pool) MEMPROF_TRACY_C_(memprof_track_alloc(pool, block, size))
#define TracyCFreeN(block, pool) MEMPROF_TRACY_C_(memprof_track_free(pool, block))
#define TracyCMemoryDiscard(pool) MEMPROF_TRACY_C_(memprof_track_discard(pool))
#define TracyCAlloc(block, size) TracyCAllocN(block, size, MEMPROF_TRACY_POOL_)
#define TracyCFree(block) TracyCFreeN(block, MEMPROF_TRACY_POOL_)
#define TracyCAllocNS(block, size, depth, pool) TracyCAllocN(block, size, pool)
#define TracyCFreeNS(block, depth, pool) TracyCFreeN(block, pool)
#define TracyCMemoryDiscardS(pool, depth) TracyCMemoryDiscard(pool)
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

#define TracyCLockAnnounce(lock) MEMPROF_TRACY_C_((lock) = MEMPROF_NULL_)
#define TracyCLockMark(lock) MEMPROF_TRACY_IGNORE_(lock);
#define TracyCLockTerminate TracyCLockMark
#define TracyCLockBeforeLock TracyCLockMark
#define TracyCLockAfterLock TracyCLockMark
#define TracyCLockAfterUnlock TracyCLockMark
#define TracyCLockAfterTryLock(lock, acquired) MEMPROF_TRACY_IGNORE_(((void)(lock), (void)(acquired)));
#define TracyCLockCustomName(lock, name, length) \
    MEMPROF_TRACY_IGNORE_(((void)(lock), (void)(name), (void)(length)));

#define TracyCFrameImage(image, width, height, offset, flip) \
    MEMPROF_TRACY_IGNORE_(((void)(image), (void)(width), (void)(height), (void)(offset), (void)(flip)));
#define TracyCPlotConfig(name, format, step, fill, color) \
    MEMPROF_TRACY_IGNORE_(((void)(name), (void)(format), (void)(step), (void)(fill), (void)(color)));
#define TracyCFiberEnter(fiber) MEMPROF_TRACY_IGNORE_(fiber);
#define TracyCFiberLeave ((void)0);
#define TracyCBeginSamplingProfiling() memprof_tracy_not_sampling_()
#define TracyCEndSamplingProfiling() ((void)0)

#endif
