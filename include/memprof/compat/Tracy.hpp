/* Tracy's C++ macros, recording into memprof. Stack depths are ignored. */
#ifndef MEMPROF_TRACY_HPP
#define MEMPROF_TRACY_HPP

#include "common/TracyColor.hpp"
#include "common/TracyQueue.hpp"
#include "common/TracySystem.hpp"

#ifdef TRACY_ENABLE
#include "client/TracyLock.hpp"
#endif

enum { TracyParamTypeInt, TracyParamTypeBool, TracyParamTypeTrigger };

/* The macros without a variable reuse one name, on purpose, in nested scopes. */
#define MEMPROF_TRACY_SHADOWING_(...) \
    MEMPROF_TRACY_DECLARE_(_Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") \
                               __VA_ARGS__; \
                           _Pragma("GCC diagnostic pop"))
#define SuppressVarShadowWarning MEMPROF_TRACY_SHADOWING_

#define MEMPROF_TRACY_ZONE_(variable, begin) \
    MEMPROF_TRACY_DECLARE_(tracy::ScopedZone variable(tracy::ScopedZone::Begun{begin}))
#define ZoneNamedNC(variable, name, color, active) \
    MEMPROF_TRACY_ZONE_(variable, MEMPROF_TRACY_BEGIN_(name, color, active))
#define ZoneNamedC(variable, color, active) \
    MEMPROF_TRACY_ZONE_(variable, MEMPROF_TRACY_BEGIN_FUNCTION_(color, active))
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
#define ZoneTextVF(variable, ...) MEMPROF_TRACY_DO_((variable).TextFmt(__VA_ARGS__))
#define ZoneNameVF(variable, ...) MEMPROF_TRACY_DO_((variable).NameFmt(__VA_ARGS__))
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
#define TracyLogString(...) \
    MEMPROF_TRACY_DO_(tracy::Profiler::LogString(tracy::MessageSourceType::User, __VA_ARGS__))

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

#ifdef TRACY_ENABLE
#define LockableBase(...) tracy::Lockable<__VA_ARGS__>
#define SharedLockableBase(...) tracy::SharedLockable<__VA_ARGS__>
#else
#define LockableBase(...) __VA_ARGS__
#define SharedLockableBase(...) __VA_ARGS__
#endif
#define MEMPROF_TRACY_LOCK_AT_(description) \
    MEMPROF_TRACY_DECLARE_({[]() -> const tracy::SourceLocationData * { \
        static constexpr tracy::SourceLocationData memprof_at_{nullptr, description, TracyFile, TracyLine, \
                                                               0}; \
        return &memprof_at_; \
    }()})
#define TracyLockableN(type, variable, description) \
    LockableBase(type) variable MEMPROF_TRACY_LOCK_AT_(description)
#define TracySharedLockableN(type, variable, description) \
    SharedLockableBase(type) variable MEMPROF_TRACY_LOCK_AT_(description)
#define TracyLockable(type, variable) LockableBase(type) variable MEMPROF_TRACY_LOCK_AT_(#variable)
#define TracySharedLockable(type, variable) \
    SharedLockableBase(type) variable MEMPROF_TRACY_LOCK_AT_(#variable)
#define LockableName(variable, name, length) MEMPROF_TRACY_DO_((variable).CustomName(name, length))
#define LockMark(variable) ((void)(variable))

#define TracyFiberEnter(fiber) MEMPROF_TRACY_DO_(memprof_fiber_enter(fiber))
#define TracyFiberEnterHint(fiber, group) MEMPROF_TRACY_DO_(tracy::Profiler::EnterFiber(fiber, group))
#define TracyFiberLeave MEMPROF_TRACY_DO_(memprof_fiber_leave())

#define TracySectionEnterCategory(...) MEMPROF_TRACY_ASK_(0, tracy::Profiler::SectionEnter(__VA_ARGS__))
#define TracySectionEnter(...) TracySectionEnterCategory(0, __VA_ARGS__)
#define TracySectionLeave(section) MEMPROF_TRACY_DO_(tracy::Profiler::SectionLeave(section))
#define TracySectionSetup(...) MEMPROF_TRACY_DO_(tracy::Profiler::SectionSetup(__VA_ARGS__))

#define FrameImage(image, width, height, offset, flip) \
    MEMPROF_TRACY_IGNORE_(((void)(image), (void)(width), (void)(height), (void)(offset), (void)(flip)))
#define TracyPlotConfig(name, format, step, fill, color) \
    MEMPROF_TRACY_IGNORE_(((void)(name), (void)(format), (void)(step), (void)(fill), (void)(color)))
#define TracyParameterSetup(index, name, is_bool, value) \
    MEMPROF_TRACY_IGNORE_(((void)(index), (void)(name), (void)(is_bool), (void)(value)))
#define TracyParameterRegister(...) MEMPROF_TRACY_DO_(tracy::Profiler::ParameterRegister(__VA_ARGS__))
#define TracySourceCallbackRegister(...) \
    MEMPROF_TRACY_DO_(tracy::Profiler::SourceCallbackRegister(__VA_ARGS__))
#define TracySetProgramName(name) MEMPROF_TRACY_IGNORE_(name);
#define TracyNoop ((void)0)

#endif
