/* An EGL surface. The way names the function for `t`, which is looked up. With -DEPOXY, libepoxy finds all.
 */
#include <X11/Xlib.h>
#ifdef EPOXY
#include <epoxy/egl.h>
#else
#include <EGL/egl.h>
#include <EGL/eglext.h>
#endif

#include "swaps/script.h"

static Display *x_display;
static EGLDisplay display;
static EGLSurface surface;
static PFNEGLSWAPBUFFERSWITHDAMAGEKHRPROC looked_up;

static void open_all(const char *way)
{
    EGLConfig config;
    EGLint count;
    CHECK(x_display = XOpenDisplay(NULL));
    Window window = XCreateSimpleWindow(x_display, DefaultRootWindow(x_display), 0, 0, 16, 16, 0, 0, 0);
    XMapWindow(x_display, window);
    CHECK(eglInitialize(display = eglGetDisplay(x_display), NULL, NULL));
    CHECK(eglChooseConfig(display, (EGLint[]){EGL_RENDERABLE_TYPE, EGL_OPENGL_ES2_BIT, EGL_NONE}, &config, 1,
                          &count));
    CHECK(surface = eglCreateWindowSurface(display, config, window, NULL));
    EGLContext context =
        eglCreateContext(display, config, NULL, (EGLint[]){EGL_CONTEXT_CLIENT_VERSION, 2, EGL_NONE});
    CHECK(eglMakeCurrent(display, surface, surface, context));
    CHECK(!*way || (looked_up = (void *)eglGetProcAddress(way)));
}

static void swap(bool is_other)
{
    CHECK(is_other ? looked_up(display, surface, NULL, 0) : eglSwapBuffers(display, surface));
}

static void close_all(void)
{
    eglMakeCurrent(display, NULL, NULL, NULL);
    eglTerminate(display);
    XCloseDisplay(x_display);
}
