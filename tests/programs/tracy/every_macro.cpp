/* Every macro of Tracy.hpp. */
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <tracy/Tracy.hpp>

static_assert(tracy::Color::Red4 == 0x8b0000 && tracy::Color::DarkSlateGray == 0x2f4f4f &&
                  tracy::Color::RebeccaPurple == 0x663399 && tracy::Color::X11Green == 0x00ff00,
              "colours are X11's");

static void scoped()
{
    ZoneScoped;
    {
        ZoneScopedC(1);
        {
            ZoneScopedS(5);
            {
                ZoneScopedCS(2, 5);
            }
        }
    }
}

static void scoped_with_names()
{
    ZoneScopedN("N");
    {
        ZoneScopedNC("NC", tracy::Color::Red);
        {
            ZoneScopedNS("NS", 5);
            {
                ZoneScopedNCS("NCS", 3, 5);
            }
        }
    }
}

static void named(bool active)
{
    ZoneNamed(a, active);
    ZoneNamedC(b, 4, active);
    ZoneNamedS(c, 5, active);
    ZoneNamedCS(d, 5, 5, active);
    ZoneNamedN(e, "named N", active);
    ZoneNamedNC(f, "named NC", 6, active);
    ZoneNamedNS(g, "named NS", 5, active);
    ZoneNamedNCS(h, "named NCS", 7, 5, active);
    (void)active;
}

static void transient([[maybe_unused]] const char *name)
{
    ZoneTransient(a, true);
    ZoneTransientS(b, 5, true);
    ZoneTransientN(c, name, true);
    ZoneTransientNC(d, name, 8, true);
    ZoneTransientNS(e, name, 5, true);
}

static bool described()
{
    ZoneScopedN("described");
    ZoneName("renamed, not this", 7);
    ZoneText("text, not this", 4);
    ZoneColor(9);
    ZoneValue(10);
    ZoneNamedN(variable, "variable", true);
    ZoneNameV(variable, "V name", 6);
    ZoneTextV(variable, "V text", 6);
    ZoneColorV(variable, 11);
    ZoneValueV(variable, 12);
    return ZoneIsActive + ZoneIsActiveV(variable) == 2;
}

static void formatted()
{
    ZoneScoped;
    ZoneNameF("F name %d", 1);
    ZoneTextF("F text");
    ZoneNamed(variable, true);
    ZoneNameVF(variable, "VF name %s", "2");
    ZoneTextVF(variable, "VF text %.1f", 3.0);
#ifdef TRACY_ENABLE
    static constexpr tracy::SourceLocationData location{"by hand", TracyFunction, TracyFile, TracyLine, 13};
    SuppressVarShadowWarning(tracy::ScopedZone TracyConcat(zone, TracyLine)(&location, 5, true));
#endif
}

static void memory()
{
    [[maybe_unused]] static char at[8];
    TracyAlloc(at, 1);
    TracyAllocS(at + 1, 2, 5);
    TracySecureAlloc(at + 2, 4);
    TracySecureAllocS(at + 3, 8, 5);
    TracyFree(at);
    TracyFreeS(at + 1, 5);
    TracySecureFree(at + 2);
    TracySecureFreeS(at + 3, 5);
    TracyFree(nullptr);

    TracyAllocN(at, 10, "named");
    TracyAllocNS(at + 1, 20, 5, "named");
    TracySecureAllocN(at + 2, 40, "named");
    TracySecureAllocNS(at + 3, 80, 5, "named");
    TracyFreeN(at, "named");
    TracyFreeNS(at + 1, 5, "named");
    TracySecureFreeN(at + 2, "named");
    TracySecureFreeNS(at + 3, 5, "named");

    TracyAllocN(at, 100, "arena");
    TracyMemoryDiscard("arena");
    TracyAllocN(at, 100, "arena");
    TracyMemoryDiscardS("arena", 5);
    TracyAllocN(at, 100, "arena");
    TracySecureMemoryDiscard("arena");
    TracyAllocN(at, 100, "arena");
    TracySecureMemoryDiscardS("arena", 5);
}

static void messages_plots_and_frames()
{
    tracy::SetThreadNameWithHint("hinted", 1);
    tracy::SetThreadName("tracy thread");
    TracyMessage("plain, not this", 5);
    TracyMessageL("L");
    TracyMessageC("C", 1, 1);
    TracyMessageLC("LC", 2);
    TracyMessageS("S", 1, 5);
    TracyMessageLS("LS", 5);
    TracyMessageCS("CS", 2, 3, 5);
    TracyMessageLCS("LCS", 4, 5);
    TracyAppInfo("info", 4);
    TracyLogString(tracy::MessageSeverity::Warning, 5, TRACY_CALLSTACK, "log");
    TracyLogString(tracy::MessageSeverity::Info, 0, 0, 5, "sized, not this");
    TracyPlot("plot", int64_t{1});
    TracyPlot("plot", 2.5F);
    TracyPlot("plot", 3.5);
    FrameMark;
    FrameMarkNamed("set");
    FrameMarkStart("gaps");
    FrameMarkEnd("gaps");
    TracySectionSetup(1, "category");
    [[maybe_unused]] const uint32_t level = TracySectionEnter("level %d", 1);
    [[maybe_unused]] const uint32_t menu = TracySectionEnterCategory(1, "menu");
    TracySectionLeave(level);
    TracySectionLeave(menu);
}

template <class, class Mutex> using Second = Mutex;
#define TYPE_WITH_COMMA Second<int, std::mutex>

struct Locks {
    TracyLockable(TYPE_WITH_COMMA, templated);
    TracyLockable(std::mutex, plain);
    TracyLockableN(std::mutex, with_name, "description");
    TracySharedLockable(std::shared_mutex, shared);
    TracySharedLockableN(std::shared_mutex, shared_with_name, "description");
};

static void without_meaning()
{
    Locks locks;
    const std::lock_guard<LockableBase(std::mutex)> guard(locks.plain);
    const std::shared_lock<SharedLockableBase(std::shared_mutex)> reader(locks.shared);
    LockMark(locks.plain);
    LockableName(locks.with_name, "name", 4);
#ifdef TRACY_ENABLE
    const char pixels[64] = {};
    const auto callback = [](void *, uint32_t, int32_t) {};
#endif
    FrameImage(pixels, 4, 4, 0, false);
    TracyPlotConfig("plot", tracy::PlotFormatType::Memory, true, false, tracy::Color::Aqua);
    TracyParameterRegister(callback, nullptr);
    TracyParameterSetup(0, "parameter", TracyParamTypeBool, 1);
    TracySourceCallbackRegister(nullptr, nullptr);
    TracySetProgramName("name");
    TracyFiberEnter("fiber");
    TracyFiberEnterHint("fiber", 1);
    TracyFiberLeave;
    TracyNoop;
}

/* The status says which of the queries were true. */
int main()
{
    scoped();
    scoped_with_names();
    named(true);
    named(false);
    transient("transient 1");
    transient("transient 2");
    formatted();
    memory();
    messages_plots_and_frames();
    without_meaning();
    return 4 * described() + 2 * TracyIsConnected + TracyIsStarted;
}
