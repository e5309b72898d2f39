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
};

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

/* Those above it are of other coroutines, and are reported as unbalanced. */
static inline void EndLuaZone(LuaZones *zones, LuaZone *zone)
{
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
#ifdef TRACY_ENABLE
    if (!memprof_present() || at->event == LUA_HOOKLINE || at->event == LUA_HOOKCOUNT)
        return;
    const bool is_return = at->event == LUA_HOOKRET;
#ifdef LUA_HOOKTAILCALL
    const bool is_tail_call = at->event == LUA_HOOKTAILCALL, is_tail_return = false;
#else
    const bool is_tail_call = false, is_tail_return = !is_return && at->event != LUA_HOOKCALL;
#endif
    lua_getinfo(state, is_return ? "f" : "Snlf", at);
    const void *const function = lua_topointer(state, -1);
    const bool is_ours = lua_tocfunction(state, -1) == detail::AnswerLuaCall;
    lua_pop(state, 1);
    if (is_ours)
        return;

    detail::LuaZones *const zones = detail::FindLuaZones(state);
    if (zones && (is_return || is_tail_call || is_tail_return)) {
        /* An error or a yield leaves functions without a return, so their zones end with an outer one's. */
        const detail::LuaZone *last = is_return ? zones->find(state, function) : nullptr;
        if (!is_return && zones->count && zones->begin()[zones->count - 1].function)
            last = zones->begin() + zones->count - 1;
        while (last && last < zones->begin() + zones->count)
            memprof_zone_end(zones->begin()[--zones->count].zone);
    }
    if (!is_return && !is_tail_return)
        detail::BeginLuaZone(state, *at, function, nullptr, 0);
#endif
}
} // namespace tracy

#endif
