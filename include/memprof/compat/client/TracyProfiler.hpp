/* What Tracy's macros expand to, which engines also call from macros of their own. */
#ifndef MEMPROF_TRACY_PROFILER_HPP
#define MEMPROF_TRACY_PROFILER_HPP

/* Programs count on getting these through Tracy. */
#include <algorithm>
#include <array>
#include <assert.h>
#include <atomic>
#include <limits>
#include <thread>

#include "../common/TracyAlign.hpp"
#include "../common/TracyAlloc.hpp"
#include "../common/TracyMutex.hpp"
#include "../common/TracyQueue.hpp"
#include "../common/TracySystem.hpp"
#include "TracyCallstack.hpp"

namespace tracy
{
struct SourceLocationData {
    const char *name, *function, *file;
    uint32_t line, color;
};

using ParameterCallback = void (*)(void *data, uint32_t index, int32_t value);
using SourceContentsCallback = char *(*)(void *data, const char *file, size_t &size);

#ifdef TRACY_ENABLE
#define MEMPROF_TRACY_STATIC_ MEMPROF_TRACY_MEMBER_ static

/* A depth, and `secure`, which 0.14 drops, mean nothing here. */
class Profiler
{
  public:
    /* clang-format off */
    MEMPROF_TRACY_STATIC_ int64_t GetTime() { return memprof_tracy_time_(); }
    MEMPROF_TRACY_MEMBER_ bool IsConnected() const { return memprof_present() != 0; }
    uint64_t ConnectionId() const { return 1; }
    static bool ShouldExit() { return false; }
    void RequestShutdown() {}
    bool HasShutdownFinished() const { return true; }
    void SetProgramName(const char *) {}
    bool BeginSamplingProfiling() { return false; }
    void EndSamplingProfiling() {}
    static void SendCallstack(int32_t) {}
    static void SendFrameImage(const void *, uint16_t, uint16_t, uint8_t, bool) {}
    static void ConfigurePlot(const char *, PlotFormatType, bool, bool, uint32_t) {}
    static void ParameterRegister(ParameterCallback, void *) {}
    static void ParameterSetup(uint32_t, const char *, uint8_t, int32_t) {}
    static void SourceCallbackRegister(SourceContentsCallback, void *) {}

    MEMPROF_TRACY_STATIC_ void EnterFiber(const char *fiber, int32_t = 0) { memprof_fiber_enter(fiber); }
    MEMPROF_TRACY_STATIC_ void LeaveFiber() { memprof_fiber_leave(); }
    /* clang-format on */

    MEMPROF_TRACY_STATIC_ void SendFrameMark(const char *set, QueueType edge = QueueType::FrameMarkMsg)
    {
        MEMPROF_CALL_(frame, set,
                      edge == QueueType::FrameMarkMsgStart ? MEMPROF_FRAME_START
                      : edge == QueueType::FrameMarkMsgEnd ? MEMPROF_FRAME_END
                                                           : MEMPROF_FRAME_BOUNDARY);
    }
    template <class Number> MEMPROF_TRACY_STATIC_ void PlotData(const char *name, const Number &value)
    {
        memprof_plot(name, static_cast<double>(value));
    }

    __attribute__((format(printf, 2, 3))) static uint32_t SectionEnter(uint16_t, const char *format, ...)
    {
        va_list arguments;
        va_start(arguments, format);
        const uint32_t section = memprof_tracy_enter_section_(format, arguments);
        va_end(arguments);
        return section;
    }
    MEMPROF_TRACY_STATIC_ void SectionLeave(uint32_t section)
    {
        MEMPROF_TRACY_CALL_(section_leave, section);
    }
    static void SectionSetup(uint16_t, const char *, ...)
    {
    }

    /* clang-format off */
    MEMPROF_TRACY_STATIC_ void Message(const char *text, size_t length, int32_t) { MessageColor(text, length, 0, 0); }
    MEMPROF_TRACY_STATIC_ void Message(const char *text, int32_t) { memprof_message(text); }
    MEMPROF_TRACY_STATIC_ void MessageAppInfo(const char *text, size_t length) { Message(text, length, 0); }
    MEMPROF_TRACY_STATIC_ void MessageColor(const char *text, uint32_t color, int32_t)
        { memprof_message_color(text, color); }
    MEMPROF_TRACY_STATIC_ void MessageColor(const char *text, size_t length, uint32_t color, int32_t)
        { memprof_tracy_message_(text, length, color); }
    MEMPROF_TRACY_STATIC_ void LogString(MessageSourceType, MessageSeverity, uint32_t color, int32_t, size_t length,
                                         const char *text) { MessageColor(text, length, color, 0); }
    MEMPROF_TRACY_STATIC_ void LogString(MessageSourceType, MessageSeverity, uint32_t color, int32_t,
                                         const char *text) { MessageColor(text, color, 0); }

#define MEMPROF_TRACY_MEMORY_ MEMPROF_UNREAD_(1) MEMPROF_TRACY_STATIC_ void
    MEMPROF_TRACY_MEMORY_ MemAllocNamed(const void *block, size_t size, const char *pool)
        { memprof_track_alloc(pool, block, size); }
    MEMPROF_TRACY_MEMORY_ MemAllocNamed(const void *block, size_t size, bool, const char *pool)
        { MemAllocNamed(block, size, pool); }
    MEMPROF_TRACY_MEMORY_ MemAllocCallstackNamed(const void *block, size_t size, int32_t, const char *pool)
        { MemAllocNamed(block, size, pool); }
    MEMPROF_TRACY_MEMORY_ MemAllocCallstackNamed(const void *block, size_t size, int32_t, bool, const char *pool)
        { MemAllocNamed(block, size, pool); }
    MEMPROF_TRACY_MEMORY_ MemAlloc(const void *block, size_t size, bool = false)
        { MemAllocNamed(block, size, MEMPROF_TRACY_POOL_); }
    MEMPROF_TRACY_MEMORY_ MemAllocCallstack(const void *block, size_t size, int32_t, bool = false)
        { MemAlloc(block, size); }
    MEMPROF_TRACY_MEMORY_ MemFreeNamed(const void *block, const char *pool) { memprof_track_free(pool, block); }
    MEMPROF_TRACY_MEMORY_ MemFreeNamed(const void *block, bool, const char *pool) { MemFreeNamed(block, pool); }
    MEMPROF_TRACY_MEMORY_ MemFreeCallstackNamed(const void *block, int32_t, const char *pool)
        { MemFreeNamed(block, pool); }
    MEMPROF_TRACY_MEMORY_ MemFreeCallstackNamed(const void *block, int32_t, bool, const char *pool)
        { MemFreeNamed(block, pool); }
    MEMPROF_TRACY_MEMORY_ MemFree(const void *block, bool = false) { MemFreeNamed(block, MEMPROF_TRACY_POOL_); }
    MEMPROF_TRACY_MEMORY_ MemFreeCallstack(const void *block, int32_t, bool = false) { MemFree(block); }
    MEMPROF_TRACY_STATIC_ void MemDiscard(const char *pool, bool = false) { memprof_track_discard(pool); }
    MEMPROF_TRACY_STATIC_ void MemDiscardCallstack(const char *pool, int32_t, int32_t = 0) { MemDiscard(pool); }

#define MEMPROF_TRACY_ALLOCATE_ MEMPROF_TRACY_STATIC_ uint64_t AllocSourceLocation
    MEMPROF_TRACY_ALLOCATE_(uint32_t line, const char *file, size_t file_length, const char *function,
                            size_t function_length, const char *name, size_t name_length, uint32_t color = 0)
    {
        return MEMPROF_TRACY_ALLOCATED_(
            memprof_tracy_site_(line, file, file_length, function, function_length, name, name_length, color));
    }
    MEMPROF_TRACY_ALLOCATE_(uint32_t line, const char *file, size_t file_length, const char *function,
                            size_t function_length, uint32_t color = 0)
        { return AllocSourceLocation(line, file, file_length, function, function_length, nullptr, 0, color); }
    MEMPROF_TRACY_ALLOCATE_(uint32_t line, const char *file, const char *function, const char *name,
                            size_t name_length, uint32_t color = 0)
        { return AllocSourceLocation(line, file, MEMPROF_WHOLE, function, MEMPROF_WHOLE, name, name_length, color); }
    MEMPROF_TRACY_ALLOCATE_(uint32_t line, const char *file, const char *function, uint32_t color = 0)
        { return AllocSourceLocation(line, file, MEMPROF_WHOLE, function, MEMPROF_WHOLE, color); }

    static QueueItem *QueueSerial() { return &(ItemOfThread() = QueueItem()); }
    static QueueItem *QueueSerialCallstack(void *) { return QueueSerial(); }
    static void QueueSerialFinish() { Record(ItemOfThread()); }
    void DeferItem(const QueueItem &) {}
    /* clang-format on */

  private:
    static QueueItem &ItemOfThread()
    {
        static thread_local QueueItem item;
        return item;
    }

    /* Programs also give times of other clocks than GetTime's. 0 stands for now. */
    static uint64_t IfRecent(int64_t time_ns)
    {
        const int64_t now_ns = GetTime();
        return time_ns <= now_ns && time_ns > now_ns - 1000000000 ? static_cast<uint64_t>(time_ns) : 0;
    }

    static void Record(const QueueItem &item)
    {
        const QueueGpuEvent &event = item.gpuTime;
        const QueueType type = item.hdr.type;
        const memprof_gpu gpu = memprof_tracy_gpu_(event.context);
        if (type < QueueType::GpuZoneBeginAllocSrcLoc) {
            const auto *const at = reinterpret_cast<const SourceLocationData *>(event.srcloc);
            memprof_tracy_gpu_begin_(event.context, event.queryId, MEMPROF_TRACY_SITE_AT_(at));
        } else if (type < QueueType::GpuZoneEnd) {
            memprof_tracy_gpu_begin_(event.context, event.queryId, event.srcloc);
        } else if (type < QueueType::GpuTime) {
            memprof_tracy_gpu_end_(event.context, event.queryId);
        } else if (type == QueueType::GpuTime) {
            memprof_tracy_gpu_time_(event.context, event.queryId, event.gpuTime);
        } else if (type == QueueType::GpuNewContext) {
            memprof_tracy_gpu_create_(event.context, static_cast<uint8_t>(event.type), event.period,
                                      event.gpuTime, IfRecent(event.cpuTime));
        } else if (type == QueueType::GpuContextName) {
            char *const name = reinterpret_cast<char *>(event.ptr);
            memprof_tracy_gpu_name_(gpu, name, event.size);
            tracy_free(name);
        } else if (type <= QueueType::GpuTimeSync) {
            memprof_gpu_calibrate(gpu, static_cast<uint64_t>(event.gpuTime), IfRecent(event.cpuTime));
        }
    }
};

namespace detail
{
/* What a GPU zone with a location made at run time is called, with a NUL. */
struct GpuZoneName {
    GpuZoneName(const char *function, size_t function_length, const char *name, size_t name_length)
    {
        const bool is_named = name && name_length;
        memprof_tracy_copy_name_(text, sizeof text, is_named ? name : function,
                                 is_named ? name_length : function_length);
    }
    char text[256];
};
} // namespace detail

inline Profiler &GetProfiler()
{
    static Profiler profiler;
    return profiler;
}

inline std::atomic<uint8_t> &GetGpuCtxCounter()
{
    static std::atomic<uint8_t> counter{0};
    return counter;
}

constexpr int32_t InvalidGpuContextId = -1;

/* clang-format off */
inline int32_t NextGpuContextId() { return GetGpuCtxCounter()++; }
inline bool ProfilerAvailable() { return true; }
inline bool ProfilerAllocatorAvailable() { return true; }
inline bool IsProfilerStarted() { return true; }
inline void StartupProfiler() {}
inline void ShutdownProfiler() {}
inline bool BeginSamplingProfiling() { return false; }
inline void EndSamplingProfiling() {}
/* clang-format on */

#define TracyLfqPrepare(kind) \
    tracy::QueueItem *item = tracy::Profiler::QueueSerial(); \
    item->hdr.type = kind;
#define TracyLfqCommit tracy::Profiler::QueueSerialFinish();
#define TracyQueuePrepare TracyLfqPrepare
#define TracyQueueCommit(member) TracyLfqCommit
#endif
} // namespace tracy

#endif
