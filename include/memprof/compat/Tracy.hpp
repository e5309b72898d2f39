/* Tracy's C++ macros, recording into memprof. Stack depths are ignored: --depth sets one for the capture. */
#ifndef MEMPROF_TRACY_HPP
#define MEMPROF_TRACY_HPP

#include "memprof_tracy.h"
#include "memprof_tracy_colors.hpp"

enum { TracyParamTypeInt, TracyParamTypeBool, TracyParamTypeTrigger };

namespace tracy
{
enum class PlotFormatType : uint8_t { Number, Memory, Percentage, Watt };
enum class MessageSeverity : uint8_t { Trace, Debug, Info, Warning, Error, Fatal };

static inline void SetThreadName([[gnu::unused]] const char *name)
{
    MEMPROF_TRACY_DO_(memprof_thread_name(name));
}

static inline void SetThreadNameWithHint(const char *name, int32_t)
{
    SetThreadName(name);
}

#ifdef TRACY_ENABLE
inline void StartupProfiler()
{
}
inline void ShutdownProfiler()
{
}

MEMPROF_INLINE_ void LogString(MessageSeverity, uint32_t color, int32_t, size_t length, const char *text)
{
    memprof_tracy_message_(text, length, color);
}

MEMPROF_INLINE_ void LogString(MessageSeverity severity, uint32_t color, int32_t depth, const char *text)
{
    LogString(severity, color, depth, MEMPROF_WHOLE, text);
}

template <class... Arguments> uint32_t IgnoreSection(const Arguments &...)
{
    return 0;
}

template <class Mutex> using Lockable = Mutex;
template <class Mutex> using SharedLockable = Mutex;

struct SourceLocationData {
    const char *name, *function, *file;
    uint32_t line, color;
};

/* Inlined, so that each executable or library goes through its own pointer to the shim. */
#define MEMPROF_TRACY_MEMBER_ __attribute__((always_inline))

class ScopedZone
{
  public:
    MEMPROF_TRACY_MEMBER_ explicit ScopedZone(memprof_zone begun) : zone_(begun)
    {
    }
    MEMPROF_TRACY_MEMBER_ explicit ScopedZone(const SourceLocationData *at, bool active = true)
        : zone_(active ? memprof_tracy_begin_at_(at->name, at->function, at->file, at->line, at->color) : 0)
    {
    }
    MEMPROF_TRACY_MEMBER_ ScopedZone(const SourceLocationData *at, int32_t, bool active)
        : ScopedZone(at, active)
    {
    }
    ScopedZone(const ScopedZone &) = delete;
    ScopedZone &operator=(const ScopedZone &) = delete;

    MEMPROF_TRACY_MEMBER_ ~ScopedZone()
    {
        memprof_zone_end(zone_);
    }
    MEMPROF_TRACY_MEMBER_ void Text(const char *text, size_t length) const
    {
        memprof_tracy_label_zone_(zone_, MEMPROF_TRACY_TEXT_, text, length);
    }
    MEMPROF_TRACY_MEMBER_ void Name(const char *name, size_t length) const
    {
        memprof_tracy_label_zone_(zone_, MEMPROF_TRACY_NAME_, name, length);
    }
    MEMPROF_TRACY_MEMBER_ void Color(uint32_t color) const
    {
        memprof_zone_color(zone_, color);
    }
    MEMPROF_TRACY_MEMBER_ void Value(uint64_t value) const
    {
        memprof_zone_value(zone_, value);
    }
    MEMPROF_TRACY_MEMBER_ bool IsActive() const
    {
        return zone_ != 0;
    }
    MEMPROF_TRACY_MEMBER_ memprof_zone Zone() const
    {
        return zone_;
    }

  private:
    const memprof_zone zone_;
};
#endif
} // namespace tracy

/* The macros without a variable reuse one name, on purpose, in nested scopes. */
#define MEMPROF_TRACY_SHADOWING_(...) \
    MEMPROF_TRACY_DECLARE_(_Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") \
                               __VA_ARGS__; \
                           _Pragma("GCC diagnostic pop"))

#define ZoneNamedNC(variable, name, color, active) \
    MEMPROF_TRACY_DECLARE_(tracy::ScopedZone variable(MEMPROF_TRACY_BEGIN_(name, color, active)))
#define ZoneNamedC(variable, color, active) \
    MEMPROF_TRACY_DECLARE_(tracy::ScopedZone variable(MEMPROF_TRACY_BEGIN_FUNCTION_(color, active)))
#define ZoneNamedN(variable, name, active) ZoneNamedNC(variable, name, 0, active)
#define ZoneNamed(variable, active) ZoneNamedC(variable, 0, active)
#define ZoneNamedNCS(variable, name, color, depth, active) ZoneNamedNC(variable, name, color, active)
#define ZoneNamedCS(variable, color, depth, active) ZoneNamedC(variable, color, active)
#define ZoneNamedNS(variable, name, depth, active) ZoneNamedN(variable, name, active)
#define ZoneNamedS(variable, depth, active) ZoneNamed(variable, active)

#define ZoneScopedNC(name, color) \
    MEMPROF_TRACY_SHADOWING_(ZoneNamedNC(___tracy_scoped_zone, name, color, true))
#define ZoneScopedC(color) MEMPROF_TRACY_SHADOWING_(ZoneNamedC(___tracy_scoped_zone, color, true))
#define ZoneScopedN(name) ZoneScopedNC(name, 0)
#define ZoneScoped ZoneScopedC(0)
#define ZoneScopedNCS(name, color, depth) ZoneScopedNC(name, color)
#define ZoneScopedCS(color, depth) ZoneScopedC(color)
#define ZoneScopedNS(name, depth) ZoneScopedN(name)
#define ZoneScopedS(depth) ZoneScoped

/* memprof copies every name, so all zones are transient. */
#define ZoneTransient ZoneNamed
#define ZoneTransientN ZoneNamedN
#define ZoneTransientNC ZoneNamedNC
#define ZoneTransientS ZoneNamedS
#define ZoneTransientNS ZoneNamedNS

#define ZoneTextV(variable, text, length) MEMPROF_TRACY_DO_((variable).Text(text, length))
#define ZoneNameV(variable, name, length) MEMPROF_TRACY_DO_((variable).Name(name, length))
#define ZoneTextVF(variable, ...) \
    MEMPROF_TRACY_DO_(memprof_tracy_format_((variable).Zone(), MEMPROF_TRACY_TEXT_, __VA_ARGS__))
#define ZoneNameVF(variable, ...) \
    MEMPROF_TRACY_DO_(memprof_tracy_format_((variable).Zone(), MEMPROF_TRACY_NAME_, __VA_ARGS__))
#define ZoneColorV(variable, color) MEMPROF_TRACY_DO_((variable).Color(color))
#define ZoneValueV(variable, value) MEMPROF_TRACY_DO_((variable).Value(value))
#define ZoneIsActiveV(variable) MEMPROF_TRACY_ASK_(false, (variable).IsActive())
#define ZoneText(text, length) ZoneTextV(___tracy_scoped_zone, text, length)
#define ZoneName(name, length) ZoneNameV(___tracy_scoped_zone, name, length)
#define ZoneTextF(...) ZoneTextVF(___tracy_scoped_zone, __VA_ARGS__)
#define ZoneNameF(...) ZoneNameVF(___tracy_scoped_zone, __VA_ARGS__)
#define ZoneColor(color) ZoneColorV(___tracy_scoped_zone, color)
#define ZoneValue(value) ZoneValueV(___tracy_scoped_zone, value)
#define ZoneIsActive ZoneIsActiveV(___tracy_scoped_zone)

#define FrameMarkNamed(set) MEMPROF_TRACY_DO_(memprof_frame(set))
#define FrameMark FrameMarkNamed(nullptr)
#define FrameMarkStart(set) MEMPROF_TRACY_DO_(memprof_frame_start(set))
#define FrameMarkEnd(set) MEMPROF_TRACY_DO_(memprof_frame_end(set))

#define TracyPlot(name, value) MEMPROF_TRACY_DO_(memprof_plot(name, static_cast<double>(value)))

#define TracyMessageC(text, length, color) MEMPROF_TRACY_DO_(memprof_tracy_message_(text, length, color))
#define TracyMessage(text, length) TracyMessageC(text, length, 0)
#define TracyMessageLC(text, color) TracyMessageC(text, MEMPROF_WHOLE, color)
#define TracyMessageL(text) TracyMessageLC(text, 0)
#define TracyMessageCS(text, length, color, depth) TracyMessageC(text, length, color)
#define TracyMessageS(text, length, depth) TracyMessage(text, length)
#define TracyMessageLCS(text, color, depth) TracyMessageLC(text, color)
#define TracyMessageLS(text, depth) TracyMessageL(text)
#define TracyAppInfo TracyMessage
#define TracyLogString(...) MEMPROF_TRACY_DO_(tracy::LogString(__VA_ARGS__))

#define TracyAllocN(block, size, pool) MEMPROF_TRACY_DO_(memprof_track_alloc(pool, block, size))
#define TracyFreeN(block, pool) MEMPROF_TRACY_DO_(memprof_track_free(pool, block))
#define TracyMemoryDiscard(pool) MEMPROF_TRACY_DO_(memprof_track_discard(pool))
#define TracyAlloc(block, size) TracyAllocN(block, size, MEMPROF_TRACY_POOL_)
#define TracyFree(block) TracyFreeN(block, MEMPROF_TRACY_POOL_)
#define TracyAllocNS(block, size, depth, pool) TracyAllocN(block, size, pool)
#define TracyFreeNS(block, depth, pool) TracyFreeN(block, pool)
#define TracyMemoryDiscardS(pool, depth) TracyMemoryDiscard(pool)
#define TracyAllocS(block, size, depth) TracyAlloc(block, size)
#define TracyFreeS(block, depth) TracyFree(block)

/* Every call is safe at any time in the program's life. */
#define TracySecureAlloc TracyAlloc
#define TracySecureAllocN TracyAllocN
#define TracySecureAllocS TracyAllocS
#define TracySecureAllocNS TracyAllocNS
#define TracySecureFree TracyFree
#define TracySecureFreeN TracyFreeN
#define TracySecureFreeS TracyFreeS
#define TracySecureFreeNS TracyFreeNS
#define TracySecureMemoryDiscard TracyMemoryDiscard
#define TracySecureMemoryDiscardS TracyMemoryDiscardS

#define TracyIsConnected MEMPROF_TRACY_ASK_(false, memprof_present() != 0)
#define TracyIsStarted MEMPROF_TRACY_ASK_(false, true)

/* Locks are the program's own, unobserved. */
#define LockableBase(type) type
#define TracyLockable(type, variable) type variable
#define TracyLockableN(type, variable, description) type variable
#define SharedLockableBase LockableBase
#define TracySharedLockable TracyLockable
#define TracySharedLockableN TracyLockableN
#define LockMark(variable) ((void)(variable))
#define LockableName(variable, name, length) \
    MEMPROF_TRACY_IGNORE_(((void)(variable), (void)(name), (void)(length)))

#define FrameImage(image, width, height, offset, flip) \
    MEMPROF_TRACY_IGNORE_(((void)(image), (void)(width), (void)(height), (void)(offset), (void)(flip)))
#define TracyPlotConfig(name, format, step, fill, color) \
    MEMPROF_TRACY_IGNORE_(((void)(name), (void)(format), (void)(step), (void)(fill), (void)(color)))
#define TracyParameterSetup(index, name, is_bool, value) \
    MEMPROF_TRACY_IGNORE_(((void)(index), (void)(name), (void)(is_bool), (void)(value)))
#define TracyParameterRegister(callback, data) MEMPROF_TRACY_IGNORE_(((void)(callback), (void)(data)))
#define TracySourceCallbackRegister TracyParameterRegister
#define TracySetProgramName(name) MEMPROF_TRACY_IGNORE_(name)
#define TracyFiberEnter(fiber) MEMPROF_TRACY_IGNORE_(fiber)
#define TracyFiberEnterHint(fiber, group) MEMPROF_TRACY_IGNORE_(((void)(fiber), (void)(group)))
#define TracySectionEnter(...) MEMPROF_TRACY_ASK_(0, tracy::IgnoreSection(__VA_ARGS__))
#define TracySectionEnterCategory TracySectionEnter
#define TracySectionSetup(...) MEMPROF_TRACY_DO_((void)tracy::IgnoreSection(__VA_ARGS__))
#define TracySectionLeave TracySectionSetup
#define TracyFiberLeave ((void)0)
#define TracyNoop ((void)0)

#endif
