/* Tracy's OpenGL macros, over memprof/gl.h. As in Tracy, each thread has one context. */
#ifndef MEMPROF_TRACY_OPENGL_HPP
#define MEMPROF_TRACY_OPENGL_HPP

#include "Tracy.hpp"

#if !defined(TRACY_ENABLE) || defined(TRACY_OPENGL_DISABLE)
#define MEMPROF_TRACY_GL_(...)

namespace tracy
{
struct SourceLocationData;

class GpuCtxScope
{
  public:
    template <class... Rest> GpuCtxScope(const SourceLocationData *, Rest...)
    {
    }
};
} // namespace tracy
#else
#define MEMPROF_TRACY_GL_(...) __VA_ARGS__;

#include "../gl.h"

/* OpenGL ES has timers only through EXT_disjoint_timer_query, and before version 3 no queries at all. */
#if !defined(GL_TIMESTAMP) && defined(GL_TIMESTAMP_EXT)
#define GL_TIMESTAMP GL_TIMESTAMP_EXT
#define GL_QUERY_COUNTER_BITS GL_QUERY_COUNTER_BITS_EXT
#define glQueryCounter glQueryCounterEXT
#define glGetQueryObjectiv glGetQueryObjectivEXT
#define glGetQueryObjectui64v glGetQueryObjectui64vEXT
#ifndef GL_ES_VERSION_3_0
#define GL_QUERY_RESULT GL_QUERY_RESULT_EXT
#define GL_QUERY_RESULT_AVAILABLE GL_QUERY_RESULT_AVAILABLE_EXT
#define glGenQueries glGenQueriesEXT
#define glGetQueryiv glGetQueryivEXT
#define glGetInteger64v glGetInteger64vEXT
#endif
#endif

/* Calls whatever the program's GL header or loader declares: functions, pointers or macros. */
#define MEMPROF_TRACY_GL_FUNCTIONS_(Name, Enum) \
    memprof_gl_functions \
    { \
        [](Name name) -> const unsigned char * { return glGetString(static_cast<Enum>(name)); }, \
            [](Name name, int64_t *value) { glGetInteger64v(static_cast<Enum>(name), value); }, \
            [](int count, Name *queries) { glGenQueries(count, queries); }, \
            [](Name query, Name target) { glQueryCounter(query, static_cast<Enum>(target)); }, \
            [](Name target, Name name, int *value) { \
                glGetQueryiv(static_cast<Enum>(target), static_cast<Enum>(name), value); \
            }, \
            [](Name query, Name name, uint64_t *value) { \
                glGetQueryObjectui64v(query, static_cast<Enum>(name), value); \
            }, \
            nullptr \
    }

namespace tracy
{
class GpuCtx
{
  public:
    explicit GpuCtx(const memprof_gl_functions &functions) : gl(memprof_gl_create_with("OpenGL", &functions))
    {
        /* Tracy has no way to destroy one, so it would be a leak once its thread had ended. */
        static std::atomic<GpuCtx *> latest{nullptr};
        earlier = latest.exchange(this);
    }
    /* A template, so that the header also compiles where GL's functions are not declared yet. */
    template <class Name = unsigned> GpuCtx() : GpuCtx(MEMPROF_TRACY_GL_FUNCTIONS_(Name, Name))
    {
    }
    void Name(const char *name, size_t length) const
    {
        memprof_tracy_gpu_name_(gl ? gl->slots.gpu : 0, name, length);
    }
    void Collect() const
    {
        memprof_gl_collect(gl);
    }

    memprof_gl *gl;
    GpuCtx *earlier = nullptr;
};

/* Programs hand a context from one thread to another through this. */
struct GpuCtxWrapper {
    GpuCtx *ptr;
};

inline GpuCtxWrapper &GetGpuCtx()
{
    static thread_local GpuCtxWrapper wrapper;
    return wrapper;
}

static inline void CreateGpuContext(const memprof_gl_functions &functions)
{
    void *const room = tracy_malloc(sizeof(GpuCtx));
    GetGpuCtx().ptr = room ? new (room) GpuCtx(functions) : nullptr;
}

class GpuCtxScope
{
  public:
    /* clang-format off */
    MEMPROF_TRACY_MEMBER_ GpuCtxScope(const char *name, uint32_t color, bool active)
        : zone_(memprof_gl_begin(memprof_present() && active && GetGpuCtx().ptr ? GetGpuCtx().ptr->gl : nullptr,
                                 name, color)) {}
    MEMPROF_TRACY_MEMBER_ GpuCtxScope(const SourceLocationData *at, bool active)
        : GpuCtxScope(memprof_tracy_name_or_(at->name, at->function), at->color, active) {}
    MEMPROF_TRACY_MEMBER_ GpuCtxScope(const SourceLocationData *at, int32_t, bool active) : GpuCtxScope(at, active) {}
    GpuCtxScope(uint32_t, const char *, size_t, const char *function, size_t function_length, const char *name,
                size_t name_length, bool active)
        : GpuCtxScope(detail::GpuZoneName(function, function_length, name, name_length).text, 0, active) {}
    GpuCtxScope(uint32_t line, const char *file, size_t file_length, const char *function, size_t function_length,
                const char *name, size_t name_length, int32_t, bool active)
        : GpuCtxScope(line, file, file_length, function, function_length, name, name_length, active) {}
    /* clang-format on */
    GpuCtxScope(const GpuCtxScope &) = delete;
    GpuCtxScope &operator=(const GpuCtxScope &) = delete;

    MEMPROF_TRACY_MEMBER_ ~GpuCtxScope()
    {
        memprof_gl_end(zone_);
    }

  private:
    memprof_gl_zone zone_;
};
} // namespace tracy
#endif

#define TracyGpuContext \
    MEMPROF_TRACY_GL_(tracy::CreateGpuContext(MEMPROF_TRACY_GL_FUNCTIONS_(unsigned, GLenum)))
#define TracyGpuContextName(name, length) \
    MEMPROF_TRACY_GL_(tracy::GetGpuCtx().ptr ? tracy::GetGpuCtx().ptr->Name(name, length) : void())
#define TracyGpuCollect MEMPROF_TRACY_GL_(tracy::GetGpuCtx().ptr ? tracy::GetGpuCtx().ptr->Collect() : void())

#define TracyGpuNamedZoneC(variable, name, color, active) \
    MEMPROF_TRACY_GL_(tracy::GpuCtxScope variable(memprof_tracy_name_or_(name, TracyFunction), color, active))
#define TracyGpuNamedZone(variable, name, active) TracyGpuNamedZoneC(variable, name, 0, active)
#define TracyGpuZoneC(name, color) \
    MEMPROF_TRACY_SHADOWING_(TracyGpuNamedZoneC(___tracy_gpu_zone, name, color, true))
#define TracyGpuZone(name) TracyGpuZoneC(name, 0)
#define TracyGpuNamedZoneCS(variable, name, color, depth, active) \
    TracyGpuNamedZoneC(variable, name, color, active)
#define TracyGpuNamedZoneS(variable, name, depth, active) TracyGpuNamedZone(variable, name, active)
#define TracyGpuZoneCS(name, color, depth) TracyGpuZoneC(name, color)
#define TracyGpuZoneS(name, depth) TracyGpuZone(name)
#define TracyGpuZoneTransient TracyGpuNamedZone
#define TracyGpuZoneTransientS TracyGpuNamedZoneS

#endif
