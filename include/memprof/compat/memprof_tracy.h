/* Private: what Tracy's C and C++ macros have in common. */
#ifndef MEMPROF_TRACY_COMMON_H
#define MEMPROF_TRACY_COMMON_H

#ifndef TracyFunction
#define TracyFunction __func__
#endif
#ifndef TracyFile
#define TracyFile __FILE__
#endif
#ifndef TracyLine
#define TracyLine __LINE__
#endif
#ifndef TRACY_CALLSTACK
#define TRACY_CALLSTACK 0
#endif
#ifndef TracyConcat
#define TracyConcat(left, right) MEMPROF_TRACY_PASTE_(left, right)
#define MEMPROF_TRACY_PASTE_(left, right) left##right
#endif

#include <stddef.h>
#include <stdint.h>

#ifndef TRACY_ENABLE
/* Arguments are not even compiled: programs name things in them that exist only under TRACY_ENABLE. */
#define MEMPROF_TRACY_DECLARE_(...)
#define MEMPROF_TRACY_DO_(...) ((void)0)
#define MEMPROF_TRACY_ASK_(otherwise, ...) otherwise
#else
#define MEMPROF_TRACY_DECLARE_(...) __VA_ARGS__
#define MEMPROF_TRACY_DO_(...) (__VA_ARGS__)
#define MEMPROF_TRACY_ASK_(otherwise, ...) (__VA_ARGS__)

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "../../memprof.h"

/* Tracy's texts come with a length, and need no NUL. */
MEMPROF_INLINE_ void memprof_tracy_message_(const char *text, size_t length, uint32_t color)
{
    MEMPROF_CALL_(message, text, length, color);
}

enum memprof_tracy_label_ { MEMPROF_TRACY_TEXT_, MEMPROF_TRACY_NAME_ };

MEMPROF_INLINE_ void memprof_tracy_label_zone_(memprof_zone zone, enum memprof_tracy_label_ label,
                                               const char *text, size_t length)
{
    MEMPROF_CALL_IF_(zone && label == MEMPROF_TRACY_TEXT_, zone_text, zone, text, length);
    MEMPROF_CALL_IF_(zone && label == MEMPROF_TRACY_NAME_, zone_name, zone, text, length);
}

/* The buffer is larger than any text the shim keeps, so that the shim notices and reports a cut. */
static inline __attribute__((format(printf, 3, 4))) void
memprof_tracy_format_(memprof_zone zone, enum memprof_tracy_label_ label, const char *format, ...)
{
    if (!zone)
        return;
    char text[MEMPROF_TEXT_LIMIT + 2];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text, format, arguments) >= 0)
        memprof_tracy_label_zone_(zone, label, text, MEMPROF_WHOLE);
    va_end(arguments);
}

/* For a source location that the program made itself. */
MEMPROF_INLINE_ memprof_zone memprof_tracy_begin_at_(const char *name, const char *function, const char *file,
                                                     uint32_t line, uint32_t color)
{
    memprof_site site = {MEMPROF_NULL_, function, file, line, color, 0};
    return memprof_zone_begin_(&site, name ? name : function, MEMPROF_WHOLE, color);
}

MEMPROF_INLINE_ const char *memprof_tracy_name_or_(const char *name, const char *function)
{
    return name ? name : function;
}

/* These yield a memprof_zone. As in Tracy, a zone without a name has its function's. */
#define MEMPROF_TRACY_BEGIN_AS_(constant_name, name, color, active) \
    (MEMPROF_ENABLED_ && (active) \
         ? MEMPROF_AT_SITE_(constant_name, color, \
                            memprof_zone_begin_(&memprof_site_, memprof_tracy_name_or_(name, TracyFunction), \
                                                MEMPROF_WHOLE, color)) \
         : 0)
#define MEMPROF_TRACY_BEGIN_(name, color, active) \
    MEMPROF_TRACY_BEGIN_AS_(MEMPROF_CONSTANT_NAME_(name), name, color, active)
#define MEMPROF_TRACY_BEGIN_FUNCTION_(color, active) \
    MEMPROF_TRACY_BEGIN_AS_(TracyFunction, MEMPROF_NULL_, color, active)
#endif

/* Stands for a macro that has no meaning in memprof. Its arguments count as used, and are not evaluated. */
#define MEMPROF_TRACY_IGNORE_(uses) MEMPROF_TRACY_DO_(0 ? (void)(uses) : (void)0)

/* The pool of blocks that are reported without one. */
#define MEMPROF_TRACY_POOL_ "default"

#endif
