/* What lies under Tracy's macros, in the forms of 0.10 to 0.14. */
namespace tracy
{
struct SourceLocationData;
class ScopedZone;
void SetThreadName(const char *name);
} // namespace tracy

#include <TracyClient.cpp> // NOLINT(bugprone-suspicious-include)
#include <client/TracyProfiler.hpp>
#include <common/TracyColor.hpp>
#include <tracy/Tracy.hpp>

#include "common.h"

#ifdef TRACY_ENABLE
using tracy::Profiler;
using tracy::ScopedZone;

static constexpr tracy::SourceLocationData input{"input", "update", "game.cpp", 3, 0};
static constexpr tracy::SourceLocationData physics{"physics", "update", "game.cpp", 3, 0};

static void one_zone_after_another()
{
    ScopedZone zone(&input);
    zone.~ScopedZone();
    new (&zone) ScopedZone(&physics, true);
    const ScopedZone inactive(&physics, false), with_depth(&physics, TRACY_CALLSTACK);
}

template <class... Rest> static void work(Rest... rest)
{
    const ScopedZone zone(7, "ai.lua, not this", 6, "think, not this", 5, "work, not this", 4, rest...);
}

static void names_made_at_run_time()
{
    const ScopedZone unnamed(7, "ai.lua", 6, "think", 5, nullptr, 0, 0, true);
    const int depth = 9;
    work();
    work(true);
    work(depth, true);
    work(1U);
    work(2U, true);
    work(3U, depth);
    work(4, depth, true);
    work(tracy::Color::Red, true);
    work(false);
    work(depth, false);
    work(1U, depth, false);
}

SITE void report_memory()
{
    static char at[3];
    Profiler::MemAlloc(at, 1, false);
    Profiler::MemFreeCallstack(at, 5);
    Profiler::MemAllocNamed(at, 1, true, "named");
    Profiler::MemAllocCallstackNamed(at + 1, 1, 5, "named");
    Profiler::MemAllocCallstackNamed(at + 2, 1, 5, false, "named");
    Profiler::MemFreeNamed(at, "named");
    Profiler::MemFreeCallstackNamed(at + 1, 5, false, "named");
    Profiler::MemDiscardCallstack("named", false, 5);
    Profiler::MemAlloc(at, 1);
    Profiler::MemFree(at, true);
}

static void issue(tracy::QueueType type, uint8_t context, uint16_t query, uint64_t location = 0)
{
    auto *item = Profiler::QueueSerial();
    tracy::MemWrite(&item->hdr.type, type);
    tracy::MemWrite(&item->gpuZoneBegin.cpuTime, Profiler::GetTime());
    tracy::MemWrite(&item->gpuZoneBegin.thread, tracy::GetThreadHandle());
    tracy::MemWrite(&item->gpuZoneBegin.queryId, query);
    tracy::MemWrite(&item->gpuZoneBegin.context, context);
    tracy::MemWrite(&item->gpuZoneBegin.srcloc, location);
    Profiler::QueueSerialFinish();
}

static void own_gpu_back_end()
{
    const uint8_t context = tracy::GetGpuCtxCounter().fetch_add(1);
    {
        TracyLfqPrepare(tracy::QueueType::GpuNewContext);
        tracy::MemWrite(&item->gpuNewContext.cpuTime, Profiler::GetTime());
        tracy::MemWrite(&item->gpuNewContext.gpuTime, int64_t{1000});
        tracy::MemWrite(&item->gpuNewContext.period, 2.0F);
        tracy::MemWrite(&item->gpuNewContext.context, context);
        tracy::MemWrite(&item->gpuNewContext.type, tracy::GpuContextType::Custom);
        TracyLfqCommit;
    }
    {
        TracyLfqPrepare(tracy::QueueType::GpuContextName);
        tracy::MemWrite(&item->gpuContextNameFat.context, context);
        tracy::MemWrite(&item->gpuContextNameFat.ptr, memcpy(tracy::tracy_malloc(13), "own back end", 13));
        tracy::MemWrite(&item->gpuContextNameFat.size, uint16_t{12});
        TracyLfqCommit;
    }
    issue(tracy::QueueType::GpuZoneBeginSerial, context, 0, reinterpret_cast<uint64_t>(&input));
    issue(tracy::QueueType::GpuZoneBeginAllocSrcLocSerial, context, 1,
          Profiler::AllocSourceLocation(1, "gpu.cpp", "draw", "made now", 8));
    issue(tracy::QueueType::GpuZoneEndSerial, context, 2);
    issue(tracy::QueueType::GpuZoneEndSerial, context, 3);
    for (uint16_t query = 0; query < 4; query++) {
        TracyLfqPrepare(tracy::QueueType::GpuTime);
        tracy::MemWrite(&item->gpuTime.gpuTime, int64_t{1100} + query * int64_t{100});
        tracy::MemWrite(&item->gpuTime.queryId, query);
        tracy::MemWrite(&item->gpuTime.context, context);
        TracyLfqCommit;
    }
}

int main()
{
    const char *const name = "a name that is too long for the kernel";
    tracy::StartupProfiler();
    tracy::SetThreadName(name);
    CHECK(strcmp(tracy::GetThreadName(tracy::GetThreadHandle()), name) == 0);
    std::thread([] { CHECK(strcmp(tracy::GetThreadName(getpid()), "a name that is ") == 0); }).join();
    one_zone_after_another();
    names_made_at_run_time();
    report_memory();
    own_gpu_back_end();
    tracy::GetProfiler().RequestShutdown();
    return !tracy::GetProfiler().HasShutdownFinished();
}
#endif
