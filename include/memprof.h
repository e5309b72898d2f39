/*
 * Instrumentation for memprof: zones, pools, frames, messages and plots. For C11 and C++, with no link flag.
 * Without the shim each call costs one branch. With -DMEMPROF_DISABLE it costs nothing: as with assert,
 * its arguments are not evaluated. Every string is copied, and names are compared by their text.
 * Names that end in an underscore are private.
 */
#ifndef MEMPROF_H
#define MEMPROF_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A place in the source where a zone begins. It must be static and writable. */
typedef struct memprof_site {
    const char *name; /* NULL: the function's name */
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t color; /* 0xRRGGBB, or 0 for none */
    uint32_t id;    /* starts as 0; the shim's */
} memprof_site;

/* A running zone; 0 when it is not being recorded. */
typedef uint32_t memprof_zone;

/* A GPU queue with its clock, and a zone on it; 0 when not being recorded. */
typedef uint32_t memprof_gpu;
typedef uint32_t memprof_gpu_zone;

typedef struct memprof_zone_times {
    char name[64];
    uint64_t calls, total_ns, self_ns;                   /* since the process began */
    uint64_t frame_calls, frame_total_ns, frame_self_ns; /* in the last finished frame */
} memprof_zone_times;

typedef struct memprof_pool_totals {
    char name[64];
    uint64_t live_bytes, live_count, peak_bytes, total_bytes, total_count;
} memprof_pool_totals;

enum memprof_frame_edge { MEMPROF_FRAME_BOUNDARY, MEMPROF_FRAME_START, MEMPROF_FRAME_END };

/* As a length: the text ends at its first NUL. */
#define MEMPROF_WHOLE SIZE_MAX

/* Longer texts are cut. */
#define MEMPROF_TEXT_LIMIT 8192

/* Without this, GCC warns that a block fresh from malloc is read uninitialised. */
#if __GNUC__ >= 11 && !defined(__clang__)
#define MEMPROF_UNREAD_(argument) __attribute__((access(none, argument)))
#else
#define MEMPROF_UNREAD_(argument)
#endif

/* What the shim offers. Use the functions and macros below instead. */
struct memprof_api {
    memprof_zone (*zone_begin)(memprof_site *site);
    memprof_zone (*zone_begin_named)(memprof_site *site, const char *name, size_t length);
    void (*zone_end)(memprof_zone zone);
    void (*zone_name)(memprof_zone zone, const char *name, size_t length);
    void (*zone_text)(memprof_zone zone, const char *text, size_t length);
    void (*zone_value)(memprof_zone zone, uint64_t value);
    void (*zone_color)(memprof_zone zone, uint32_t color);
    uint32_t (*pool_enter)(const char *pool);
    void (*pool_leave)(uint32_t outer);
    void (*tag)(const void *block, const char *pool) MEMPROF_UNREAD_(1);
    void (*track_alloc)(const char *pool, const void *block, size_t size) MEMPROF_UNREAD_(2);
    void (*track_free)(const char *pool, const void *block) MEMPROF_UNREAD_(2);
    void (*track_discard)(const char *pool);
    void (*frame)(const char *set, enum memprof_frame_edge edge);
    void (*message)(const char *text, size_t length, uint32_t color);
    void (*plot)(const char *name, double value);
    void (*thread_name)(const char *name);
    size_t (*read_zones)(memprof_zone_times *zones, size_t capacity);
    size_t (*read_pools)(memprof_pool_totals *pools, size_t capacity);
    uint64_t (*monotonic_ns)(void);
    memprof_gpu (*gpu_create)(const char *name, double tick_ns, uint32_t valid_bits);
    void (*gpu_name)(memprof_gpu gpu, const char *name, size_t length);
    void (*gpu_calibrate)(memprof_gpu gpu, uint64_t ticks, uint64_t monotonic_ns);
    memprof_gpu_zone (*gpu_begin)(memprof_gpu gpu, const void *stream, const char *name, uint32_t color);
    void (*gpu_end)(memprof_gpu_zone zone);
    void (*gpu_times)(memprof_gpu_zone zone, uint64_t start_ticks, uint64_t end_ticks);
    void (*gpu_drop)(memprof_gpu_zone zone);
    /* Only a shim that exports memprof_api_2 has the rest. */
    void (*snapshot)(const char *name);
    const struct memprof_tracy_api *tracy;
    void (*fiber_enter)(const char *name);
    void (*fiber_leave)(void);
};

#ifdef __cplusplus
#define MEMPROF_NULL_ nullptr
#define MEMPROF_CAST_(type, value) static_cast<type>(value)
/* A call, so that clang does not think that a static keeps the text of a temporary. */
static constexpr const char *MEMPROF_STRING_(const char *text)
{
    return text;
}
#else
#define MEMPROF_NULL_ NULL
#define MEMPROF_CAST_(type, value) ((type)(value))
#define MEMPROF_STRING_(text) (text)
#endif

#ifdef MEMPROF_DISABLE
#define MEMPROF_ENABLED_ 0
#define MEMPROF_SHIM_ MEMPROF_CAST_(const struct memprof_api *, MEMPROF_NULL_)
#define memprof_has_api_2_ 0
#else
#define MEMPROF_ENABLED_ 1

/* One copy for each executable or library. A weak reference to the shim would be bound to 0 without PIE. */
extern const struct memprof_api *memprof_shim_;
extern int memprof_searched_, memprof_has_api_2_;
/* NOLINTBEGIN(misc-definitions-in-headers) */
__attribute__((weak, used, visibility("hidden"))) const struct memprof_api *memprof_shim_;
__attribute__((weak, visibility("hidden"))) int memprof_searched_;
__attribute__((weak, used, visibility("hidden"))) int memprof_has_api_2_;
/* NOLINTEND(misc-definitions-in-headers) */

/* `memprof attach` finds them by this note, and changes them at any moment. So each call reads the first
 * once. */
__asm__(".pushsection .note.memprof, \"a\", %note\n.balign 4\n.long 8, 8, 1\n.asciz \"memprof\"\n"
        ".hidden memprof_shim_, memprof_has_api_2_\n.long memprof_shim_ - ., memprof_has_api_2_ - "
        ".\n.popsection");
#define MEMPROF_SHIM_ __atomic_load_n(&memprof_shim_, __ATOMIC_RELAXED)

/* Weak, so that neither a static program nor an older C library needs a link flag. */
static void *memprof_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));
static char *memprof_dlerror_(void) __attribute__((weakref("dlerror")));

static void *memprof_find_(const char *name)
{
    const int saved_errno = errno;
    void *const found = memprof_dlsym_(MEMPROF_NULL_, name);
    /* The first call takes the message of a failed search, and the second frees it. */
    if (!found && memprof_dlerror_())
        memprof_dlerror_();
    errno = saved_errno;
    return found;
}

__attribute__((constructor(101))) static void memprof_find_shim_(void)
{
    if (!memprof_searched_ && memprof_dlsym_ && memprof_dlerror_)
        memprof_shim_ = MEMPROF_CAST_(const struct memprof_api *, memprof_find_("memprof_api_1"));
    memprof_searched_ = 1;
    if (memprof_shim_ && !memprof_has_api_2_)
        memprof_has_api_2_ = memprof_find_("memprof_api_2") != MEMPROF_NULL_;
}
#endif

/* The shim takes its caller's stack, so the wrappers have no frame and the empty asm bars a tail call. */
#define MEMPROF_INLINE_ static inline __attribute__((always_inline, unused))
#define MEMPROF_PRESENT_ __builtin_expect(MEMPROF_SHIM_ != MEMPROF_NULL_, 0)
#define MEMPROF_CALL_IF_(condition, entry, ...) \
    do { \
        const struct memprof_api *const memprof_api_ = MEMPROF_SHIM_; \
        if (__builtin_expect(MEMPROF_ENABLED_ && memprof_api_ && (condition), 0)) { \
            memprof_api_->entry(__VA_ARGS__); \
            __asm__ volatile(""); \
        } \
    } while (0)
#define MEMPROF_CALL_(entry, ...) MEMPROF_CALL_IF_(1, entry, __VA_ARGS__)
#define MEMPROF_ASK_(entry, ...) \
    __extension__({ \
        const struct memprof_api *const memprof_api_ = MEMPROF_SHIM_; \
        __builtin_expect(MEMPROF_ENABLED_ &&memprof_api_, 0) ? memprof_api_->entry(__VA_ARGS__) : 0; \
    })

/* Whether the program runs under memprof: a way to skip work that only feeds it. */
MEMPROF_INLINE_ int memprof_present(void)
{
    return MEMPROF_PRESENT_ != 0;
}

/* Ends a zone from MEMPROF_ZONE_BEGIN. A thread ends its own zones, the innermost first. */
MEMPROF_INLINE_ void memprof_zone_end(memprof_zone zone)
{
    MEMPROF_CALL_IF_(zone, zone_end, zone);
}

/* These describe one call of a running zone, from its own thread. */
MEMPROF_INLINE_ void memprof_zone_name(memprof_zone zone, const char *name)
{
    MEMPROF_CALL_IF_(zone, zone_name, zone, name, MEMPROF_WHOLE);
}

MEMPROF_INLINE_ void memprof_zone_text(memprof_zone zone, const char *text)
{
    MEMPROF_CALL_IF_(zone, zone_text, zone, text, MEMPROF_WHOLE);
}

MEMPROF_INLINE_ void memprof_zone_value(memprof_zone zone, uint64_t value)
{
    MEMPROF_CALL_IF_(zone, zone_value, zone, value);
}

MEMPROF_INLINE_ void memprof_zone_color(memprof_zone zone, uint32_t color)
{
    MEMPROF_CALL_IF_(zone, zone_color, zone, color);
}

/* Sends this thread's allocations to a pool, until memprof_pool_leave is given the result. */
MEMPROF_INLINE_ uint32_t memprof_pool_enter(const char *pool)
{
    return MEMPROF_ASK_(pool_enter, pool);
}

MEMPROF_INLINE_ void memprof_pool_leave(uint32_t outer)
{
    MEMPROF_CALL_(pool_leave, outer);
}

/* Moves a live heap block to a pool. */
MEMPROF_INLINE_ MEMPROF_UNREAD_(1) void memprof_tag(const void *block, const char *pool)
{
    MEMPROF_CALL_(tag, block, pool);
}

/* Reports a block of the program's own allocator. One just had from malloc moves, and counts once. */
MEMPROF_INLINE_ MEMPROF_UNREAD_(2) void memprof_track_alloc(const char *pool, const void *block, size_t size)
{
    MEMPROF_CALL_(track_alloc, pool, block, size);
}

MEMPROF_INLINE_ MEMPROF_UNREAD_(2) void memprof_track_free(const char *pool, const void *block)
{
    MEMPROF_CALL_(track_free, pool, block);
}

/* Frees every tracked block of a pool, as when an arena is reset. */
MEMPROF_INLINE_ void memprof_track_discard(const char *pool)
{
    MEMPROF_CALL_(track_discard, pool);
}

/* Ends a frame of a named set, and starts the next. NULL is the main set. */
MEMPROF_INLINE_ void memprof_frame(const char *set)
{
    MEMPROF_CALL_(frame, set, MEMPROF_FRAME_BOUNDARY);
}

/* For a set whose frames have gaps between them. */
MEMPROF_INLINE_ void memprof_frame_start(const char *set)
{
    MEMPROF_CALL_(frame, set, MEMPROF_FRAME_START);
}

MEMPROF_INLINE_ void memprof_frame_end(const char *set)
{
    MEMPROF_CALL_(frame, set, MEMPROF_FRAME_END);
}

MEMPROF_INLINE_ void memprof_message(const char *text)
{
    MEMPROF_CALL_(message, text, MEMPROF_WHOLE, 0);
}

MEMPROF_INLINE_ void memprof_message_color(const char *text, uint32_t color)
{
    MEMPROF_CALL_(message, text, MEMPROF_WHOLE, color);
}

MEMPROF_INLINE_ void memprof_plot(const char *name, double value)
{
    MEMPROF_CALL_(plot, name, value);
}

MEMPROF_INLINE_ void memprof_thread_name(const char *name)
{
    MEMPROF_CALL_(thread_name, name);
}

/*
 * This thread now runs the fiber of that name, with its zones and pool scopes, until it enters another or
 * leaves. Fibers that exist together need different names. A switch by swapcontext needs neither call.
 */
MEMPROF_INLINE_ void memprof_fiber_enter(const char *name)
{
    MEMPROF_CALL_IF_(memprof_has_api_2_, fiber_enter, name);
}

MEMPROF_INLINE_ void memprof_fiber_leave(void)
{
    MEMPROF_CALL_IF_(memprof_has_api_2_, fiber_leave, );
}

/* Takes a snapshot of this process, and returns as soon as it has been copied. `name` may be NULL. */
MEMPROF_INLINE_ void memprof_snapshot(const char *name)
{
    MEMPROF_CALL_IF_(memprof_has_api_2_, snapshot, name);
}

/* These fill up to `capacity` entries and return how many exist. Zones are summed by name over threads. */
MEMPROF_INLINE_ size_t memprof_read_zones(memprof_zone_times *zones, size_t capacity)
{
    return MEMPROF_ASK_(read_zones, zones, capacity);
}

MEMPROF_INLINE_ size_t memprof_read_pools(memprof_pool_totals *pools, size_t capacity)
{
    return MEMPROF_ASK_(read_pools, pools, capacity);
}

/* Announces a GPU queue whose clock counts in steps of tick_ns and wraps after valid_bits bits. */
MEMPROF_INLINE_ memprof_gpu memprof_gpu_create(const char *name, double tick_ns, uint32_t valid_bits)
{
    return MEMPROF_ASK_(gpu_create, name, tick_ns, valid_bits);
}

/* The GPU's clock read `ticks` when CLOCK_MONOTONIC read monotonic_ns (0: now). Repeat it to follow drift. */
MEMPROF_INLINE_ void memprof_gpu_calibrate(memprof_gpu gpu, uint64_t ticks, uint64_t monotonic_ns)
{
    MEMPROF_CALL_IF_(gpu, gpu_calibrate, gpu, ticks, monotonic_ns);
}

/* Call these as the commands are issued. Zones nest within a `stream`, such as a command buffer, or NULL. */
MEMPROF_INLINE_ memprof_gpu_zone memprof_gpu_begin(memprof_gpu gpu, const void *stream, const char *name,
                                                   uint32_t color)
{
    return gpu ? MEMPROF_ASK_(gpu_begin, gpu, stream, name, color) : 0;
}

MEMPROF_INLINE_ void memprof_gpu_end(memprof_gpu_zone zone)
{
    MEMPROF_CALL_IF_(zone, gpu_end, zone);
}

/* Gives an ended zone its timestamps: at any later time, in any order, from any thread. */
MEMPROF_INLINE_ void memprof_gpu_times(memprof_gpu_zone zone, uint64_t start_ticks, uint64_t end_ticks)
{
    MEMPROF_CALL_IF_(zone, gpu_times, zone, start_ticks, end_ticks);
}

/* Says that a zone will get no timestamps. */
MEMPROF_INLINE_ void memprof_gpu_drop(memprof_gpu_zone zone)
{
    MEMPROF_CALL_IF_(zone, gpu_drop, zone);
}

/* A site holds only what is constant. A name or colour that may vary goes with each call. */
#define MEMPROF_CONSTANT_COLOR_(color) (__builtin_constant_p(color) ? MEMPROF_CAST_(uint32_t, color) : 0)
#define MEMPROF_CONSTANT_NAME_(name) (__builtin_constant_p(name) ? MEMPROF_STRING_(name) : MEMPROF_NULL_)
#define MEMPROF_AT_SITE_(constant_name, color, call) \
    __extension__({ \
        static memprof_site memprof_site_ = { \
            constant_name, __func__, __FILE__, __LINE__, MEMPROF_CONSTANT_COLOR_(color), 0}; \
        call; \
    })

MEMPROF_INLINE_ memprof_zone memprof_zone_begin_(memprof_site *site, const char *name, size_t length,
                                                 uint32_t color)
{
    const struct memprof_api *const api = MEMPROF_SHIM_;
    if (!__builtin_expect(MEMPROF_ENABLED_ && api, 0))
        return 0;
    const memprof_zone zone = site->name ? api->zone_begin(site) : api->zone_begin_named(site, name, length);
    if (color && !site->color)
        memprof_zone_color(zone, color);
    return zone;
}

MEMPROF_INLINE_ void memprof_zone_cleanup_(const memprof_zone *zone)
{
    memprof_zone_end(*zone);
}

MEMPROF_INLINE_ void memprof_pool_cleanup_(const uint32_t *outer)
{
    memprof_pool_leave(*outer);
}

#define MEMPROF_PASTE_(left, right) left##right
#define MEMPROF_JOIN_(left, right) MEMPROF_PASTE_(left, right)
#define MEMPROF_UNIQUE_ MEMPROF_JOIN_(memprof_scope_, __COUNTER__)

#ifdef MEMPROF_DISABLE
/* A branch never taken keeps the arguments checked and used, yet leaves no code, even at -O0. */
#define MEMPROF_SKIP_(call) (0 ? (void)(call) : (void)0)
#define MEMPROF_ZERO_(call) (0 ? (call) : 0)
#define MEMPROF_ZONE_BEGIN_COLOR(name, color) \
    MEMPROF_ZERO_(memprof_zone_begin_(MEMPROF_NULL_, name, 0, color))
#define MEMPROF_SCOPED_(variable, end, begin) const uint32_t variable __attribute__((unused)) = begin
#define MEMPROF_UNNAMED_(end, begin) MEMPROF_SKIP_(begin)
#define memprof_present() 0
#define memprof_zone_end(...) MEMPROF_SKIP_(memprof_zone_end(__VA_ARGS__))
#define memprof_zone_name(...) MEMPROF_SKIP_(memprof_zone_name(__VA_ARGS__))
#define memprof_zone_text(...) MEMPROF_SKIP_(memprof_zone_text(__VA_ARGS__))
#define memprof_zone_value(...) MEMPROF_SKIP_(memprof_zone_value(__VA_ARGS__))
#define memprof_zone_color(...) MEMPROF_SKIP_(memprof_zone_color(__VA_ARGS__))
#define memprof_pool_leave(...) MEMPROF_SKIP_(memprof_pool_leave(__VA_ARGS__))
#define memprof_tag(...) MEMPROF_SKIP_(memprof_tag(__VA_ARGS__))
#define memprof_track_alloc(...) MEMPROF_SKIP_(memprof_track_alloc(__VA_ARGS__))
#define memprof_track_free(...) MEMPROF_SKIP_(memprof_track_free(__VA_ARGS__))
#define memprof_track_discard(...) MEMPROF_SKIP_(memprof_track_discard(__VA_ARGS__))
#define memprof_frame(...) MEMPROF_SKIP_(memprof_frame(__VA_ARGS__))
#define memprof_frame_start(...) MEMPROF_SKIP_(memprof_frame_start(__VA_ARGS__))
#define memprof_frame_end(...) MEMPROF_SKIP_(memprof_frame_end(__VA_ARGS__))
#define memprof_message(...) MEMPROF_SKIP_(memprof_message(__VA_ARGS__))
#define memprof_message_color(...) MEMPROF_SKIP_(memprof_message_color(__VA_ARGS__))
#define memprof_plot(...) MEMPROF_SKIP_(memprof_plot(__VA_ARGS__))
#define memprof_thread_name(...) MEMPROF_SKIP_(memprof_thread_name(__VA_ARGS__))
#define memprof_fiber_enter(...) MEMPROF_SKIP_(memprof_fiber_enter(__VA_ARGS__))
#define memprof_fiber_leave() MEMPROF_SKIP_(memprof_fiber_leave())
#define memprof_gpu_calibrate(...) MEMPROF_SKIP_(memprof_gpu_calibrate(__VA_ARGS__))
#define memprof_gpu_end(...) MEMPROF_SKIP_(memprof_gpu_end(__VA_ARGS__))
#define memprof_gpu_times(...) MEMPROF_SKIP_(memprof_gpu_times(__VA_ARGS__))
#define memprof_gpu_drop(...) MEMPROF_SKIP_(memprof_gpu_drop(__VA_ARGS__))
#define memprof_gpu_create(...) MEMPROF_ZERO_(memprof_gpu_create(__VA_ARGS__))
#define memprof_gpu_begin(...) MEMPROF_ZERO_(memprof_gpu_begin(__VA_ARGS__))
#define memprof_pool_enter(...) MEMPROF_ZERO_(memprof_pool_enter(__VA_ARGS__))
#define memprof_read_zones(...) MEMPROF_ZERO_(memprof_read_zones(__VA_ARGS__))
#define memprof_read_pools(...) MEMPROF_ZERO_(memprof_read_pools(__VA_ARGS__))
#else
/* Starts a zone and yields its memprof_zone. The name may be a literal, which is fastest, or any string. */
#define MEMPROF_ZONE_BEGIN_COLOR(name, color) \
    MEMPROF_AT_SITE_(MEMPROF_CONSTANT_NAME_(name), color, \
                     memprof_zone_begin_(&memprof_site_, name, MEMPROF_WHOLE, color))

/* Declares `variable`, whose `end` runs when the scope is left. */
#define MEMPROF_SCOPED_(variable, end, begin) \
    const uint32_t variable __attribute__((cleanup(end), unused)) = begin
#define MEMPROF_UNNAMED_(end, begin) MEMPROF_SCOPED_(MEMPROF_UNIQUE_, end, begin)
#endif

#define MEMPROF_ZONE_BEGIN(name) MEMPROF_ZONE_BEGIN_COLOR(name, 0)

/* These time the enclosing scope. MEMPROF_ZONE_AS declares a memprof_zone, as for memprof_zone_text. */
#define MEMPROF_ZONE(name) MEMPROF_ZONE_COLOR(name, 0)
#define MEMPROF_ZONE_COLOR(name, color) \
    MEMPROF_UNNAMED_(memprof_zone_cleanup_, MEMPROF_ZONE_BEGIN_COLOR(name, color))
#define MEMPROF_ZONE_AS(variable, name) \
    MEMPROF_SCOPED_(variable, memprof_zone_cleanup_, MEMPROF_ZONE_BEGIN(name))

/* Sends this thread's allocations to a pool, to the end of the scope. */
#define MEMPROF_POOL(pool) MEMPROF_UNNAMED_(memprof_pool_cleanup_, memprof_pool_enter(pool))

/* A frame of the main set ends here, and the next starts. */
#define MEMPROF_FRAME() memprof_frame(MEMPROF_NULL_)

#ifdef __cplusplus
}
#endif

#endif
