/* Tracy's OpenGL macros, over memprof/gl.h. As in Tracy, each thread has one context. */
#ifndef MEMPROF_TRACY_OPENGL_HPP
#define MEMPROF_TRACY_OPENGL_HPP

#include "Tracy.hpp"

#ifdef TRACY_ENABLE
#include "../gl.h"

namespace tracy
{
inline memprof_gl *&GpuContextOfThread()
{
    static thread_local memprof_gl *gl;
    return gl;
}

class GpuCtxScope
{
  public:
    MEMPROF_TRACY_MEMBER_ GpuCtxScope(const char *name, uint32_t color, bool active)
        : zone_(memprof_gl_begin(memprof_present() && active ? GpuContextOfThread() : nullptr, name, color))
    {
    }
    GpuCtxScope(const GpuCtxScope &) = delete;
    GpuCtxScope &operator=(const GpuCtxScope &) = delete;

    MEMPROF_TRACY_MEMBER_ ~GpuCtxScope()
    {
        memprof_gl_end(zone_);
    }

  private:
    const memprof_gl_zone zone_;
};

static inline void CreateGpuContext(const memprof_gl_functions &functions)
{
    GpuContextOfThread() = memprof_gl_create_with("OpenGL", &functions);
}

static inline void NameGpuContext(const char *name, size_t length)
{
    MEMPROF_CALL_IF_(GpuContextOfThread(), gpu_name, GpuContextOfThread()->slots.gpu, name, length);
}
} // namespace tracy
#endif

/* The functions are whichever the program's own GL header or loader declares. */
#if !defined(GL_TIMESTAMP) && defined(GL_TIMESTAMP_EXT)
#define MEMPROF_TRACY_GL_TIMERS_ glQueryCounterEXT, glGetQueryiv, glGetQueryObjectui64vEXT
#else
#define MEMPROF_TRACY_GL_TIMERS_ glQueryCounter, glGetQueryiv, glGetQueryObjectui64v
#endif

#define TracyGpuContext \
    MEMPROF_TRACY_DO_(tracy::CreateGpuContext( \
        {nullptr, glGetInteger64v, glGenQueries, MEMPROF_TRACY_GL_TIMERS_, nullptr}));
#define TracyGpuContextName(name, length) MEMPROF_TRACY_DO_(tracy::NameGpuContext(name, length));
#define TracyGpuCollect MEMPROF_TRACY_DO_(memprof_gl_collect(tracy::GpuContextOfThread()));

#define TracyGpuNamedZoneC(variable, name, color, active) \
    MEMPROF_TRACY_DECLARE_(tracy::GpuCtxScope variable(name, color, active);)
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
