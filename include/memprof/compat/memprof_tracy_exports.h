/* Private: Tracy's C functions as symbols, for callers that do not use TracyC.h. */
#ifndef MEMPROF_TRACY_EXPORTS_H

#include "TracyC.h"

#define MEMPROF_TRACY_EXPORTS_H

#ifdef __cplusplus
extern "C" {
#endif

/* TracyC.h has taken the names for its inline functions. Weak, as several files may include TracyClient.cpp.
 */
#undef MEMPROF_TRACY_FUNCTION_
#define MEMPROF_TRACY_FUNCTION_(type, name, parameters) \
    __attribute__((weak, visibility("default"))) \
    type memprof_tracy_export_##name parameters __asm__("___tracy_" #name); \
    type memprof_tracy_export_##name parameters

#include "memprof_tracy_functions.h"

/* Before 0.14, `secure` comes before the pool. It is 32 bits of a register whose other half is unspecified.
 */
MEMPROF_INLINE_ const char *memprof_tracy_pool_(const char *secure_or_pool, const char *pool)
{
    const uint32_t secure = MEMPROF_CAST_(uint32_t, MEMPROF_TRACY_POINTER_(uintptr_t, secure_or_pool));
    return secure <= 1 || secure == UINT32_MAX ? pool : secure_or_pool;
}

/* Before 0.11 there is no colour, and its place holds anything. */
MEMPROF_INLINE_ uint32_t memprof_tracy_color_(uint32_t color)
{
    return color <= 0xffffff ? color : 0;
}

/*
 * From 0.14 under TRACY_ON_DEMAND a zone's context has a second word, which moves the arguments after it. It
 * comes back in a register that other callers ignore, and holds a mark that no other argument has.
 */
struct memprof_tracy_wide_context_ {
    TracyCZoneCtx zone;
    uint64_t mark;
};
#define MEMPROF_TRACY_MARK_ UINT64_C(0xd3a9c5e1f7b28d47)

MEMPROF_INLINE_ struct memprof_tracy_wide_context_ memprof_tracy_widen_(TracyCZoneCtx zone)
{
    const struct memprof_tracy_wide_context_ wide = {zone, MEMPROF_TRACY_MARK_};
    return wide;
}

MEMPROF_INLINE_ uint64_t memprof_tracy_argument_(uint64_t first, uint64_t if_narrow, uint64_t if_wide)
{
    return first == MEMPROF_TRACY_MARK_ ? if_wide : if_narrow;
}

MEMPROF_INLINE_ const char *memprof_tracy_text_(uint64_t first, uint64_t second)
{
    return MEMPROF_TRACY_POINTER_(const char *, memprof_tracy_argument_(first, first, second));
}

/* clang-format off */
MEMPROF_TRACY_DOES_(emit_memory_alloc_named, (const void *block, size_t size, const char *a, const char *b),
                    memprof_track_alloc(memprof_tracy_pool_(a, b), block, size))
MEMPROF_TRACY_DOES_(emit_memory_alloc_callstack_named,
                    (const void *block, size_t size, MEMPROF_TRACY_DEPTH_, const char *a, const char *b),
                    memprof_track_alloc(memprof_tracy_pool_(a, b), block, size))
MEMPROF_TRACY_DOES_(emit_memory_free_named, (const void *block, const char *a, const char *b),
                    memprof_track_free(memprof_tracy_pool_(a, b), block))
MEMPROF_TRACY_DOES_(emit_memory_free_callstack_named,
                    (const void *block, MEMPROF_TRACY_DEPTH_, const char *a, const char *b),
                    memprof_track_free(memprof_tracy_pool_(a, b), block))

MEMPROF_TRACY_FUNCTION_(uint64_t, alloc_srcloc,
                        (uint32_t line, const char *file, size_t file_length, const char *function,
                         size_t function_length, uint32_t color))
{
    return ___tracy_alloc_srcloc(line, file, file_length, function, function_length, memprof_tracy_color_(color));
}

MEMPROF_TRACY_FUNCTION_(uint64_t, alloc_srcloc_name,
                        (uint32_t line, const char *file, size_t file_length, const char *function,
                         size_t function_length, const char *name, size_t name_length, uint32_t color))
{
    return ___tracy_alloc_srcloc_name(line, file, file_length, function, function_length, name, name_length,
                                      memprof_tracy_color_(color));
}

#define MEMPROF_TRACY_EXPORT_BEGIN_(name, type) \
    MEMPROF_TRACY_FUNCTION_(struct memprof_tracy_wide_context_, name, (type at, int32_t active)) \
    { \
        return memprof_tracy_widen_(___tracy_##name(at, active)); \
    } \
    MEMPROF_TRACY_FUNCTION_(struct memprof_tracy_wide_context_, name##_callstack, \
                            (type at, MEMPROF_TRACY_DEPTH_, int32_t active)) \
    { \
        return memprof_tracy_widen_(___tracy_##name(at, active)); \
    }
MEMPROF_TRACY_EXPORT_BEGIN_(emit_zone_begin, MEMPROF_TRACY_LOCATION_)
MEMPROF_TRACY_EXPORT_BEGIN_(emit_zone_begin_alloc, uint64_t)

MEMPROF_TRACY_DOES_(emit_zone_end, (TracyCZoneCtx zone), ___tracy_emit_zone_end(zone))
MEMPROF_TRACY_DOES_(emit_zone_value, (TracyCZoneCtx zone, uint64_t a, uint64_t b),
                    ___tracy_emit_zone_value(zone, memprof_tracy_argument_(a, a, b)))
MEMPROF_TRACY_DOES_(emit_zone_color, (TracyCZoneCtx zone, uint64_t a, uint64_t b),
                    ___tracy_emit_zone_color(zone, MEMPROF_CAST_(uint32_t, memprof_tracy_argument_(a, a, b))))

#define MEMPROF_TRACY_EXPORT_LABEL_(name, label) \
    MEMPROF_TRACY_DOES_(name, (TracyCZoneCtx zone, uint64_t a, uint64_t b, uint64_t c), \
                        ___tracy_##name(zone, memprof_tracy_text_(a, b), memprof_tracy_argument_(a, b, c))) \
    MEMPROF_TRACY_FUNCTION_(void, name##_fmt, (TracyCZoneCtx zone, uint64_t first, ...)) \
    { \
        va_list arguments; \
        va_start(arguments, first); \
        const uint64_t second = first == MEMPROF_TRACY_MARK_ ? va_arg(arguments, uint64_t) : 0; \
        memprof_tracy_format_list_(memprof_tracy_zone_(zone), label, memprof_tracy_text_(first, second), arguments); \
        va_end(arguments); \
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
MEMPROF_TRACY_EXPORT_LABEL_(emit_zone_text, MEMPROF_TRACY_TEXT_)
MEMPROF_TRACY_EXPORT_LABEL_(emit_zone_name, MEMPROF_TRACY_NAME_)
#pragma GCC diagnostic pop
/* clang-format on */

#ifdef __cplusplus
}
#endif

#endif
