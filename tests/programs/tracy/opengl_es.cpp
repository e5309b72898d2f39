/* OpenGL ES of version ES_VERSION, whose timers are those of EXT_disjoint_timer_query. */
#ifndef ES_VERSION
#define ES_VERSION 3
#endif

#include <EGL/egl.h>
#include <EGL/eglext.h>
#if ES_VERSION == 2
#include <GLES2/gl2.h>
#else
#include <GLES3/gl3.h>
#endif
#include <GLES2/gl2ext.h>

#include "common.h"

/* No library exports the functions of an extension. */
#define LOAD(type, name) static const auto name = reinterpret_cast<type>(eglGetProcAddress(#name))
LOAD(PFNGLQUERYCOUNTEREXTPROC, glQueryCounterEXT);
LOAD(PFNGLGETQUERYOBJECTUI64VEXTPROC, glGetQueryObjectui64vEXT);
#if ES_VERSION == 2
LOAD(PFNGLGENQUERIESEXTPROC, glGenQueriesEXT);
LOAD(PFNGLGETQUERYIVEXTPROC, glGetQueryivEXT);
LOAD(PFNGLGETINTEGER64VEXTPROC, glGetInteger64vEXT);
#endif

#include <memprof/gl.h>
#include <tracy/TracyOpenGL.hpp>

int main()
{
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, ES_VERSION, EGL_NONE};
    CHECK(eglInitialize(display, nullptr, nullptr));
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    CHECK(context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
#if ES_VERSION == 2
    TracyGpuContext;
#elif defined(TRACY_ENABLE)
    tracy::GetGpuCtx().ptr = new tracy::GpuCtx;
#endif
    {
        TracyGpuZone("macro");
#ifdef TRACY_ENABLE
        static constexpr tracy::SourceLocationData at{"located", "main", __FILE__, __LINE__, 0};
        const tracy::GpuCtxScope located(&at, true), named(1, "", 0, "", 0, "named now, not this", 9, true);
#endif
    }
    memprof_gl *gl = memprof_gl_create("queue", eglGetProcAddress);
    memprof_gl_end(memprof_gl_begin(gl, "gl.h", 0));
    glFinish();
    TracyGpuCollect;
    memprof_gl_destroy(gl);
    return glGetError() != GL_NO_ERROR;
}
