/* Every macro of TracyC.h. */
#include <tracy/TracyC.h>

static void unnamed(void)
{
    TracyCZone(a, 1);
    TracyCZoneC(b, 1, 1);
    TracyCZoneS(c, 5, 1);
    TracyCZoneCS(d, 2, 5, 1);
    TracyCZone(inactive, 0);
    TracyCZoneEnd(inactive);
    TracyCZoneEnd(d);
    TracyCZoneEnd(c);
    TracyCZoneEnd(b);
    TracyCZoneEnd(a);
}

static void named(void)
{
    TracyCZoneN(a, "N", 1);
    TracyCZoneNC(b, "NC", 3, 1);
    TracyCZoneNS(c, "NS", 5, 1);
    TracyCZoneNCS(d, "NCS", 4, 5, 1);
    TracyCZoneText(a, "text, not this", 4);
    TracyCZoneColor(a, 5);
    TracyCZoneValue(a, 6);
    TracyCZoneName(b, "renamed, not this", 7);
    TracyCZoneNameF(c, "F name %d", 1);
    TracyCZoneTextF(c, "F text");
    TracyCZoneEnd(d);
    TracyCZoneEnd(c);
    TracyCZoneEnd(b);
    TracyCZoneEnd(a);
#ifdef TRACY_ENABLE
    static const struct ___tracy_source_location_data location = {"by hand", __func__, __FILE__, __LINE__, 7};
    ___tracy_emit_zone_end(___tracy_emit_zone_begin(&location, 1));
#endif
}

static void memory(void)
{
#ifdef TRACY_ENABLE
    static char at[8];
#endif
    if (TracyCIsStarted) /* NOLINT(bugprone-branch-clone): alike without TRACY_ENABLE */
        TracyCAlloc(at, 1);
    else
        TracyCMessageL("not started");
    TracyCAllocS(at + 1, 2, 5);
    TracyCSecureAlloc(at + 2, 4);
    TracyCSecureAllocS(at + 3, 8, 5);
    TracyCFree(at);
    TracyCFreeS(at + 1, 5);
    TracyCSecureFree(at + 2);
    TracyCSecureFreeS(at + 3, 5);

    TracyCAllocN(at, 10, "named");
    TracyCAllocNS(at + 1, 20, 5, "named");
    TracyCSecureAllocN(at + 2, 40, "named");
    TracyCSecureAllocNS(at + 3, 80, 5, "named");
    TracyCFreeN(at, "named");
    TracyCFreeNS(at + 1, 5, "named");
    TracyCSecureFreeN(at + 2, "named");
    TracyCSecureFreeNS(at + 3, 5, "named");

    TracyCAllocN(at, 100, "arena");
    TracyCMemoryDiscard("arena");
    TracyCAllocN(at, 100, "arena");
    TracyCMemoryDiscardS("arena", 5);
    TracyCAllocN(at, 100, "arena");
    TracyCSecureMemoryDiscard("arena");
    TracyCAllocN(at, 100, "arena");
    TracyCSecureMemoryDiscardS("arena", 5);
}

static void messages_plots_and_frames(void)
{
    TracyCSetThreadName("tracy thread");
    TracyCMessage("plain, not this", 5);
    TracyCMessageL("L");
    TracyCMessageC("C", 1, 1);
    TracyCMessageLC("LC", 2);
    TracyCMessageS("S", 1, 5);
    TracyCMessageLS("LS", 5);
    TracyCMessageCS("CS", 2, 3, 5);
    TracyCMessageLCS("LCS", 4, 5);
    TracyCAppInfo("info", 4);
    TracyCPlotI("plot", 1);
    TracyCPlotF("plot", 2.5F);
    TracyCPlot("plot", 3.5);
    TracyCFrameMark;
    TracyCFrameMarkNamed("set");
    TracyCFrameMarkStart("gaps");
    TracyCFrameMarkEnd("gaps");
}

static void locks(void)
{
#ifdef TRACY_ENABLE
    TracyCLockCtx lock;
    TracyCSharedLockCtx shared;
#endif
    TracyCLockAnnounce(lock);
    TracyCLockCustomName(lock, "name", 4);
    const int wanted = TracyCLockBeforeLock(lock);
    if (wanted) {
        TracyCLockAfterLock(lock);
    }
    TracyCLockMark(lock);
    TracyCLockAfterUnlock(lock);
    TracyCLockAfterTryLock(lock, 1);
    TracyCLockTerminate(lock);

    TracyCSharedLockAnnounce(shared);
    TracyCSharedLockCustomName(shared, "name", 4);
    TracyCSharedLockBeforeLock(shared);
    TracyCSharedLockAfterLock(shared);
    TracyCSharedLockMark(shared);
    TracyCSharedLockAfterUnlock(shared);
    TracyCSharedLockAfterTryLock(shared, 0);
    TracyCSharedLockAfterTrySharedLock(shared, 1);
    TracyCSharedLockBeforeSharedLock(shared);
    TracyCSharedLockAfterSharedLock(shared);
    TracyCSharedLockAfterSharedUnlock(shared);
    TracyCSharedLockTerminate(shared);
}

static void without_meaning(void)
{
    TracyCFrameImage(NULL, 4, 4, 0, 0);
    TracyCPlotConfig("plot", TracyPlotFormatMemory, 1, 0, 0);
    TracyCFiberEnter("fiber");
    TracyCFiberLeave;
    TracyCBeginSamplingProfiling();
    TracyCEndSamplingProfiling();
}

/* The status says which of the queries were true. */
int main(void)
{
    unnamed();
    named();
    memory();
    messages_plots_and_frames();
    locks();
    without_meaning();
    return 2 * TracyCIsConnected + TracyCIsStarted;
}
