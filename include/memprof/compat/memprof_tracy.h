/* Private: what Tracy's C and C++ interfaces have in common. */
#ifndef MEMPROF_TRACY_COMMON_H
#define MEMPROF_TRACY_COMMON_H

#include <stddef.h>
#include <stdint.h>

#include "client/TracyCallstack.h"
#include "common/TracyApi.h"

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
#define TracyConcat(left, right) TracyConcatIndirect(left, right)
#endif
#ifndef TracyConcatIndirect
#define TracyConcatIndirect(left, right) left##right
#endif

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
#include <sys/prctl.h>
#include <time.h>

#include "memprof_tracy_shim.h"

MEMPROF_INLINE_ const struct memprof_tracy_api *memprof_tracy_shim_(void)
{
    const struct memprof_api *const api = MEMPROF_SHIM_;
    return __builtin_expect(MEMPROF_ENABLED_ && api && memprof_has_api_2_, 0) ? api->tracy : MEMPROF_NULL_;
}

#define MEMPROF_TRACY_CALL_(entry, ...) \
    do { \
        const struct memprof_tracy_api *const memprof_tracy_ = memprof_tracy_shim_(); \
        if (memprof_tracy_) \
            memprof_tracy_->entry(__VA_ARGS__); \
    } while (0)

/* Tracy's texts come with a length, and need no NUL. */
MEMPROF_INLINE_ void memprof_tracy_message_(const char *text, size_t length, uint32_t color)
{
    MEMPROF_CALL_(message, text, length, color);
}

/* Like Tracy, it also gives the kernel as much of the name as that keeps. */
MEMPROF_INLINE_ void memprof_tracy_name_thread_(const char *name)
{
    if (name)
        prctl(PR_SET_NAME, name, 0UL, 0UL, 0UL);
    memprof_thread_name(name);
}

MEMPROF_INLINE_ int64_t memprof_tracy_time_(void)
{
#ifdef CLOCK_MONOTONIC
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
#else
    return MEMPROF_CAST_(int64_t, MEMPROF_ASK_(monotonic_ns, ));
#endif
}

enum memprof_tracy_label_ { MEMPROF_TRACY_TEXT_, MEMPROF_TRACY_NAME_ };

MEMPROF_INLINE_ void memprof_tracy_label_zone_(memprof_zone zone, enum memprof_tracy_label_ label,
                                               const char *text, size_t length)
{
    MEMPROF_CALL_IF_(zone && label == MEMPROF_TRACY_TEXT_, zone_text, zone, text, length);
    if (zone && label == MEMPROF_TRACY_NAME_)
        MEMPROF_TRACY_CALL_(zone_rename, zone, text, length);
}

static inline __attribute__((format(printf, 3, 0))) void
memprof_tracy_format_list_(memprof_zone zone, enum memprof_tracy_label_ label, const char *format,
                           va_list arguments)
{
    if (!zone)
        return;
    /* Fibers have small stacks, so only a long text gets a large buffer. */
    char small[256], *text = small;
    va_list copy;
    va_copy(copy, arguments);
    const int length = vsnprintf(small, sizeof small, format, copy);
    va_end(copy);
    if (length < 0)
        return;
    if (MEMPROF_CAST_(size_t, length) >= sizeof small) {
        /* One byte more than the shim keeps, so that it notices and reports a cut. */
        const size_t size =
            MEMPROF_CAST_(size_t, length > MEMPROF_TEXT_LIMIT ? MEMPROF_TEXT_LIMIT : length) + 2;
        text = MEMPROF_CAST_(char *, __builtin_alloca(size));
        vsnprintf(text, size, format, arguments);
    }
    memprof_tracy_label_zone_(zone, label, text, MEMPROF_WHOLE);
}

/* The body of a function whose `...` follows `format`. */
#define MEMPROF_TRACY_FORMAT_(zone, label, format) \
    va_list arguments; \
    va_start(arguments, format); \
    memprof_tracy_format_list_(zone, label, format, arguments); \
    va_end(arguments)

/* The id of a source location that the program made itself; 0 without the shim. */
MEMPROF_INLINE_ uint32_t memprof_tracy_site_(uint32_t line, const char *file, size_t file_length,
                                             const char *function, size_t function_length, const char *name,
                                             size_t name_length, uint32_t color)
{
    const struct memprof_tracy_api *const shim = memprof_tracy_shim_();
    if (!shim)
        return 0;
    const struct memprof_tracy_location location = {name,        function, file, name_length, function_length,
                                                    file_length, line,     color};
    return shim->site_find(&location);
}

/* The same of a pointer to one of Tracy's C or C++ source locations. */
#define MEMPROF_TRACY_SITE_AT_(at) \
    memprof_tracy_site_((at)->line, (at)->file, MEMPROF_WHOLE, (at)->function, MEMPROF_WHOLE, (at)->name, \
                        MEMPROF_WHOLE, (at)->color)

/* Tracy's allocated location is a pointer, so never 0. Ours is only an id, and has nothing to free. */
#define MEMPROF_TRACY_ALLOCATED_(site) (UINT64_C(1) << 32 | (site))

MEMPROF_INLINE_ memprof_zone memprof_tracy_begin_(uint64_t site_id)
{
    if (!memprof_present())
        return 0;
    /* The name serves if the id is from before this recording. */
    memprof_site site = {"(unnamed)", MEMPROF_NULL_, MEMPROF_NULL_, 0, 0, MEMPROF_CAST_(uint32_t, site_id)};
    return memprof_zone_begin_(&site, site.name, MEMPROF_WHOLE, 0);
}

MEMPROF_INLINE_ const char *memprof_tracy_name_or_(const char *name, const char *function)
{
    return name ? name : function;
}

MEMPROF_INLINE_ void memprof_tracy_copy_name_(char *to, size_t size, const char *name, size_t length)
{
    size_t i = 0;
    for (; name && i + 1 < size && i < length && name[i]; i++)
        to[i] = name[i];
    to[i] = '\0';
}

/* These yield a memprof_zone. As in Tracy, a zone without a name has its function's. */
#define MEMPROF_TRACY_BEGIN_AS_(constant_name, name, color, active) \
    (MEMPROF_ENABLED_ && (active) ? __extension__({ \
        static memprof_site memprof_site_ = { \
            constant_name, TracyFunction, TracyFile, TracyLine, MEMPROF_CONSTANT_COLOR_(color), 0}; \
        memprof_zone_begin_(&memprof_site_, memprof_tracy_name_or_(name, TracyFunction), MEMPROF_WHOLE, \
                            color); \
    }) \
                                  : 0)
#define MEMPROF_TRACY_BEGIN_(name, color, active) \
    MEMPROF_TRACY_BEGIN_AS_(MEMPROF_CONSTANT_NAME_(name), name, color, active)
#define MEMPROF_TRACY_BEGIN_FUNCTION_(color, active) \
    MEMPROF_TRACY_BEGIN_AS_(TracyFunction, MEMPROF_NULL_, color, active)

static inline __attribute__((format(printf, 1, 0))) uint32_t memprof_tracy_enter_section_(const char *format,
                                                                                          va_list arguments)
{
    const struct memprof_tracy_api *const shim = memprof_tracy_shim_();
    char name[256];
    return shim && vsnprintf(name, sizeof name, format, arguments) >= 0 ? shim->section_enter(name) : 0;
}

/* The shim's own handles are odd. */
MEMPROF_INLINE_ memprof_gpu memprof_tracy_gpu_(uint8_t context)
{
    return 2 * (context + 1U);
}

/* `type` is a tracy::GpuContextType. The GPU's clock read `ticks` at monotonic_ns, or at 0, which is now. */
MEMPROF_INLINE_ void memprof_tracy_gpu_create_(uint8_t context, uint8_t type, float tick_ns, int64_t ticks,
                                               uint64_t monotonic_ns)
{
    static const char names[][12] = {"GPU",         "OpenGL", "Vulkan", "OpenCL", "Direct3D 12",
                                     "Direct3D 11", "Metal",  "GPU",    "CUDA",   "ROCm"};
    MEMPROF_TRACY_CALL_(gpu_create, memprof_tracy_gpu_(context),
                        names[type < sizeof names / sizeof *names ? type : 0],
                        MEMPROF_CAST_(double, tick_ns));
    memprof_gpu_calibrate(memprof_tracy_gpu_(context), MEMPROF_CAST_(uint64_t, ticks), monotonic_ns);
}

MEMPROF_INLINE_ void memprof_tracy_gpu_name_(memprof_gpu gpu, const char *name, size_t length)
{
    MEMPROF_CALL_IF_(gpu, gpu_name, gpu, name, length);
}

MEMPROF_INLINE_ void memprof_tracy_gpu_begin_(uint8_t context, uint16_t query, uint64_t site_id)
{
    MEMPROF_TRACY_CALL_(gpu_query_begin, memprof_tracy_gpu_(context), query,
                        MEMPROF_CAST_(uint32_t, site_id));
}

MEMPROF_INLINE_ void memprof_tracy_gpu_end_(uint8_t context, uint16_t query)
{
    MEMPROF_TRACY_CALL_(gpu_query_end, memprof_tracy_gpu_(context), query);
}

MEMPROF_INLINE_ void memprof_tracy_gpu_time_(uint8_t context, uint16_t query, int64_t ticks)
{
    MEMPROF_TRACY_CALL_(gpu_query_time, memprof_tracy_gpu_(context), query, MEMPROF_CAST_(uint64_t, ticks));
}

#ifdef __cplusplus
#define MEMPROF_TRACY_POINTER_(type, integer) reinterpret_cast<type>(integer)
/* Inlined, so that each executable or library goes through its own pointer to the shim. */
#define MEMPROF_TRACY_MEMBER_ __attribute__((always_inline))
#else
#define MEMPROF_TRACY_POINTER_(type, integer) ((type)(integer))
#endif
#endif

/* Stands for a macro that has no meaning in memprof. Its arguments count as used, and are not evaluated. */
#define MEMPROF_TRACY_IGNORE_(uses) MEMPROF_TRACY_DO_(0 ? (void)(uses) : (void)0)

/* The pool of blocks that are reported without one. */
#define MEMPROF_TRACY_POOL_ "default"

#endif
