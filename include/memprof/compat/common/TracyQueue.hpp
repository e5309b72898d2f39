/* Of Tracy's own events, those that engines write for GPU back ends of their own. */
#ifndef MEMPROF_TRACY_QUEUE_HPP
#define MEMPROF_TRACY_QUEUE_HPP

#include <stddef.h>
#include <stdint.h>

namespace tracy
{
enum class PlotFormatType : uint8_t { Number, Memory, Percentage, Watt };
enum class MessageSeverity : uint8_t { Trace, Debug, Info, Warning, Error, Fatal };
enum class MessageSourceType : uint8_t { User, Tracy };
enum class GpuContextType : uint8_t {
    Invalid,
    OpenGl,
    Vulkan,
    OpenCL,
    Direct3D12,
    Direct3D11,
    Metal,
    Custom,
    CUDA,
    Rocprof
};
enum GpuContextFlags : uint8_t { GpuContextCalibration = 1 };

/* Those that mean the same to memprof stay apart, as programs may switch on them. */
enum class QueueType : uint8_t {
    GpuZoneBegin,
    GpuZoneBeginCallstack,
    GpuZoneBeginSerial,
    GpuZoneBeginCallstackSerial,
    GpuZoneBeginAllocSrcLoc,
    GpuZoneBeginAllocSrcLocCallstack,
    GpuZoneBeginAllocSrcLocSerial,
    GpuZoneBeginAllocSrcLocCallstackSerial,
    GpuZoneEnd,
    GpuZoneEndSerial,
    GpuTime,
    GpuNewContext,
    GpuContextName,
    GpuCalibration,
    GpuTimeSync,
    FrameMarkMsg,
    FrameMarkMsgStart,
    FrameMarkMsgEnd
};

/* Every field of those events. MemWrite copies as many bytes as its value has, so each has Tracy's size. */
struct QueueGpuEvent {
    int64_t cpuTime, gpuTime, cpuDelta;
    uint64_t srcloc, ptr;
    uint32_t thread;
    float period;
    uint16_t queryId, size;
    GpuContextFlags flags;
    GpuContextType type;
    uint8_t context;
    uint8_t spare[7]; /* for a context that is written as a wider number */
};

struct QueueHeader {
    QueueType type;
};

struct QueueItem {
    QueueHeader hdr;
    union {
        QueueGpuEvent gpuNewContext, gpuContextName, gpuContextNameFat, gpuCalibration, gpuTimeSync,
            gpuZoneBegin, gpuZoneBeginLean, gpuZoneEnd, gpuTime;
    };
};
} // namespace tracy

#endif
