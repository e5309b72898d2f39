/* Tracy's functions for Lua 5.1 to 5.4 and LuaJIT. Include Lua's headers first. */
#ifndef MEMPROF_TRACY_LUA_HPP
#define MEMPROF_TRACY_LUA_HPP

#include <ctype.h>
#include <string.h>

#include "Tracy.hpp"

namespace tracy
{
namespace detail
{
enum LuaCall {
    LuaBegin,
    LuaBeginN,
    LuaBeginS,
    LuaBeginNS,
    LuaEnd,
    LuaText,
    LuaName,
    LuaMessage,
    LuaSectionEnter,
    LuaSectionLeave,
    LuaCallCount
};

static inline const char *LuaCallName(int call)
{
    static const char *const names[LuaCallCount] = {
        "ZoneBegin", "ZoneBeginN", "ZoneBeginS", "ZoneBeginNS",  "ZoneEnd",
        "ZoneText",  "ZoneName",   "Message",    "SectionEnter", "SectionLeave"};
    return names[call];
}

#ifdef TRACY_ENABLE
struct LuaZone {
    const lua_State *coroutine;
    const void *function; /* whose return ends it, if the hook began it */
    memprof_zone zone;
};

/* The running zones of a state and its coroutines. They are the state's, since it may go from thread to
 * thread. */
struct LuaZones {
    size_t count, capacity;

    LuaZone *begin()
    {
        return static_cast<LuaZone *>(static_cast<void *>(this + 1));
    }

    /* The latest of that coroutine and function, or null. */
    LuaZone *find(const lua_State *coroutine, const void *function)
    {
        for (size_t i = count; i-- > 0;)
            if (begin()[i].coroutine == coroutine && begin()[i].function == function)
                return begin() + i;
        return nullptr;
    }

    void EndFrom(const LuaZone *first)
    {
        while (first < begin() + count)
            memprof_zone_end(begin()[--count].zone);
    }

    /* The same, but it stops at a zone of the script's own. */
    void EndHookedFrom(const LuaZone *first)
    {
        while (first < begin() + count && begin()[count - 1].function)
            EndFrom(begin() + count - 1);
    }
};

#if LUA_VERSION_NUM == 501 && defined(LUA_OK)
constexpr bool IsLuaJit = true;
#else
constexpr bool IsLuaJit = false;
#endif

/* A key of the registry that is the same in every executable and library, and no object's address. */
static inline void PushLuaZonesKey(lua_State *state)
{
    lua_pushlightuserdata(state, reinterpret_cast<void *>(0x7ac1));
}

/* Null until a zone has begun. */
static inline LuaZones *FindLuaZones(lua_State *state)
{
    PushLuaZonesKey(state);
    lua_rawget(state, LUA_REGISTRYINDEX);
    void *const zones = lua_touserdata(state, -1);
    lua_pop(state, 1);
    return static_cast<LuaZones *>(zones);
}

static inline LuaZones *MakeRoomForLuaZone(lua_State *state)
{
    LuaZones *old = FindLuaZones(state);
    if (old && old->count < old->capacity)
        return old;
    MEMPROF_POOL("memprof");
    const size_t capacity = old ? 2 * old->capacity : 64;
    PushLuaZonesKey(state);
    auto *const zones =
        static_cast<LuaZones *>(lua_newuserdata(state, sizeof(LuaZones) + capacity * sizeof(LuaZone)));
    /* The allocation may have run a finaliser that has zones. */
    old = FindLuaZones(state);
    *zones = {old ? std::min(old->count, capacity - 1) : 0, capacity};
    if (old)
        std::copy_n(old->begin(), zones->count, zones->begin());
    lua_rawset(state, LUA_REGISTRYINDEX);
    return zones;
}

/* `at` has its "Snl". */
static inline void BeginLuaZone(lua_State *state, const lua_Debug &at, const void *function, const char *name,
                                size_t length)
{
    /* The source of a chunk that was loaded from a string is all its text. */
    const char *const file = *at.source == '@' || *at.source == '=' ? at.source + 1 : at.short_src;
    const int line = function ? at.linedefined : at.currentline;
    const uint32_t site =
        memprof_tracy_site_(static_cast<uint32_t>(std::max(line, 0)), file, MEMPROF_WHOLE,
                            at.name ? at.name : at.short_src, MEMPROF_WHOLE, name, length, 0);
    LuaZones *const zones = MakeRoomForLuaZone(state);
    zones->begin()[zones->count++] = {state, function, memprof_tracy_begin_(site)};
}

static inline void BeginLuaZoneInCaller(lua_State *state, const char *name, size_t length)
{
    lua_Debug at = {};
    at.source = "";
    if (lua_getstack(state, 1, &at))
        lua_getinfo(state, "Snl", &at);
    BeginLuaZone(state, at, nullptr, name, length);
}

/* The script's zones above it are of other coroutines, and stay. */
static inline void EndLuaZone(LuaZones *zones, LuaZone *zone)
{
    zones->EndHookedFrom(zone + 1);
    memprof_zone_end(zone->zone);
    std::copy(zone + 1, zones->begin() + zones->count--, zone);
}

/* Returns the id of a section that it enters. */
static inline uint32_t RecordLuaCall(lua_State *state, int call)
{
    size_t length = 0;
    const bool has_text = call != LuaBegin && call != LuaBeginS && call != LuaEnd && call != LuaSectionLeave;
    const char *const text = has_text ? lua_tolstring(state, 1, &length) : nullptr;
    if (call < LuaEnd) {
        BeginLuaZoneInCaller(state, text, length);
    } else if (call == LuaMessage) {
        memprof_tracy_message_(text, length, 0);
    } else if (call == LuaSectionEnter) {
        return Profiler::SectionEnter(0, "%s", text ? text : "(null)");
    } else if (call == LuaSectionLeave) {
        Profiler::SectionLeave(static_cast<uint32_t>(lua_tointeger(state, 1)));
    } else if (LuaZones *const zones = FindLuaZones(state)) {
        LuaZone *const zone = zones->find(state, nullptr);
        if (zone && call == LuaEnd)
            EndLuaZone(zones, zone);
        else if (zone)
            memprof_tracy_label_zone_(zone->zone, call == LuaText ? MEMPROF_TRACY_TEXT_ : MEMPROF_TRACY_NAME_,
                                      text, length);
    }
    return 0;
}
#endif

static inline int AnswerLuaCall(lua_State *state)
{
    const int call = static_cast<int>(lua_tointeger(state, lua_upvalueindex(1)));
    const uint32_t section = MEMPROF_TRACY_ASK_(0, memprof_present() ? RecordLuaCall(state, call) : 0);
    if (call != LuaSectionEnter)
        return 0;
    lua_pushinteger(state, section);
    return 1;
}

#ifdef TRACY_ENABLE
/* Null for the functions of the table `tracy`, and for those whose return LuaJIT does not report. */
static inline const void *HookedLuaFunction(lua_State *state, lua_Debug *at)
{
    lua_getinfo(state, "f", at);
    const bool is_hooked =
        IsLuaJit ? !lua_iscfunction(state, -1) : lua_tocfunction(state, -1) != AnswerLuaCall;
    const void *const function = is_hooked ? lua_topointer(state, -1) : nullptr;
    lua_pop(state, 1);
    return function;
}

static inline void RecordLuaEvent(lua_State *state, lua_Debug *at)
{
    if (at->event == LUA_HOOKLINE || at->event == LUA_HOOKCOUNT)
        return;
    LuaZones *const zones = FindLuaZones(state);
    /* In Lua 5.1 the fifth event is the return of a function that made a tail call. Later it is that call. */
    const bool is_tail = at->event != LUA_HOOKCALL && at->event != LUA_HOOKRET;
    if (zones && is_tail && zones->count)
        zones->EndHookedFrom(zones->begin() + zones->count - 1);
    const void *const function = is_tail && LUA_VERSION_NUM == 501 ? nullptr : HookedLuaFunction(state, at);
    if (!function)
        return;
    if (at->event == LUA_HOOKRET) {
        /* An error or a yield leaves functions without a return, so their zones end with an outer one's. */
        if (const LuaZone *const zone = zones ? zones->find(state, function) : nullptr)
            zones->EndFrom(zone);
        return;
    }
    /* LuaJIT reports no tail calls, so whatever lies above the caller has ended. */
    lua_Debug outer;
    const void *const caller =
        IsLuaJit && zones && lua_getstack(state, 1, &outer) ? HookedLuaFunction(state, &outer) : nullptr;
    if (const LuaZone *const zone = caller ? zones->find(state, caller) : nullptr)
        zones->EndHookedFrom(zone + 1);
    lua_getinfo(state, "Snl", at);
    BeginLuaZone(state, *at, function, nullptr, 0);
}
#endif

/* The end of a bracket such as [==[ or ]==] at `at`, or null. */
static inline char *SkipLuaBracket(char *at, char bracket)
{
    const size_t level = *at == bracket ? strspn(at + 1, "=") : 0;
    return *at == bracket && at[level + 1] == bracket ? at + level + 2 : nullptr;
}

/* Steps over a string, a comment, a word or else one character. */
static inline char *SkipLuaToken(char *at)
{
    const bool is_comment = at[0] == '-' && at[1] == '-';
    char *const opening = is_comment ? at + 2 : at;
    char *end = SkipLuaBracket(opening, '[');
    if (end) {
        for (const ptrdiff_t length = end - opening; *end; end++)
            if (SkipLuaBracket(end, ']') && SkipLuaBracket(end, ']') - end == length)
                return end + length;
        return end;
    }
    if (is_comment)
        return at + strcspn(at, "\n");
    if (*at == '"' || *at == '\'') {
        for (end = at + 1; *end && *end != *at; end++)
            end += *end == '\\' && end[1];
        return *end ? end + 1 : end;
    }
    for (end = at; isalnum(static_cast<unsigned char>(*end)) || *end == '_' || *end == '.';)
        end++;
    return end == at ? at + 1 : end;
}

/* The end of a call such as tracy.ZoneEnd() at `at`, or null. */
static inline char *SkipLuaCall(char *at, int call)
{
    const size_t length = strlen(LuaCallName(call));
    if (strncmp(at, "tracy.", 6) != 0 || strncmp(at + 6, LuaCallName(call), length) != 0 ||
        at[6 + length] != '(')
        return nullptr;
    int depth = 0;
    for (at += 6 + length; *at; at = SkipLuaToken(at)) {
        depth += (*at == '(') - (*at == ')');
        if (depth == 0)
            return at + 1;
    }
    return nullptr;
}
} // namespace detail

/* Makes the global table `tracy`. */
static inline void LuaRegister(lua_State *state)
{
    lua_newtable(state);
    for (int call = 0; call < detail::LuaCallCount; call++) {
        lua_pushinteger(state, call);
        lua_pushcclosure(state, detail::AnswerLuaCall, 1);
        lua_setfield(state, -2, detail::LuaCallName(call));
    }
    lua_setglobal(state, "tracy");
}

/* Without TRACY_ENABLE, blanks the calls of that table in a script. Its lines keep their numbers. */
static inline void LuaRemove(char *script)
{
    const bool is_enabled = MEMPROF_TRACY_ASK_(false, true);
    for (char *at = script; !is_enabled && *at; at = detail::SkipLuaToken(at)) {
        for (int call = 0; call < detail::LuaCallCount; call++) {
            char *const end = detail::SkipLuaCall(at, call);
            for (char *blank = at; end && blank < end; blank++)
                *blank = blank == at && call == detail::LuaSectionEnter ? '0' : *blank == '\n' ? '\n' : ' ';
        }
    }
}

/* For lua_sethook with LUA_MASKCALL | LUA_MASKRET: a zone for each call. */
static inline void LuaHook([[gnu::unused]] lua_State *state, [[gnu::unused]] lua_Debug *at)
{
    MEMPROF_TRACY_DO_(memprof_present() ? detail::RecordLuaEvent(state, at) : void());
}
} // namespace tracy

#endif
