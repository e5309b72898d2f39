/* Two GLX windows. The way is `dlsym`, `deepbind`, `lookup`, or with -DLINKED anything. */
#include <GL/glx.h>
#include <dlfcn.h>

#include "swaps/script.h"

#ifdef LINKED
#define GL(name) name
#else
#define GL(name) ((__typeof__(name) *)dlsym(library, #name))
#endif

static void *library;
static Display *display;
static Window windows[2];
static GLXContext context;
static __typeof__(glXSwapBuffers) *swap_buffers;

static void open_all(const char *way)
{
    CHECK(library = dlopen("libGL.so.1", RTLD_LAZY | (strcmp(way, "deepbind") ? 0 : RTLD_DEEPBIND)));
    CHECK(display = XOpenDisplay(NULL));
    XVisualInfo *visual = GL(glXChooseVisual)(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    CHECK(visual);
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    for (int i = 0; i < 2; i++) {
        windows[i] = XCreateWindow(display, root, 0, 0, 16, 16, 0, visual->depth, InputOutput, visual->visual,
                                   CWColormap, &attributes);
        XMapWindow(display, windows[i]);
    }
    CHECK(context = GL(glXCreateContext)(display, visual, NULL, True));
    XFree(visual);
    swap_buffers = strcmp(way, "lookup")
                       ? (void *)GL(glXSwapBuffers)
                       : (void *)GL(glXGetProcAddressARB)((const GLubyte *)"glXSwapBuffers");
}

static void swap(bool is_other)
{
    CHECK(GL(glXMakeCurrent)(display, windows[is_other], context));
    GL(glClear)(GL_COLOR_BUFFER_BIT);
    swap_buffers(display, windows[is_other]);
}

static void close_all(void)
{
    GL(glXMakeCurrent)(display, None, NULL);
    GL(glXDestroyContext)(display, context);
    XCloseDisplay(display);
    dlclose(library);
}
