/* A surfaceless GL context, and something for it to draw. */
#ifndef TESTS_PROGRAMS_GPU_EGL_H
#define TESTS_PROGRAMS_GPU_EGL_H

#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>

#include "common.h"

static inline void start_gl(EGLenum api)
{
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 2, EGL_NONE};
    CHECK(eglInitialize(display, NULL, NULL) && eglBindAPI(api));
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    CHECK(context && eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));

    GLuint frame, pixels;
    glGenRenderbuffers(1, &pixels);
    glBindRenderbuffer(GL_RENDERBUFFER, pixels);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, 512, 512);
    glGenFramebuffers(1, &frame);
    glBindFramebuffer(GL_FRAMEBUFFER, frame);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, pixels);
}

/* llvmpipe stamps a query only when its batch runs, so without the flushes a zone would seem empty. */
static inline void draw(void)
{
    glFlush();
    glClear(GL_COLOR_BUFFER_BIT);
    glFlush();
}

#endif
