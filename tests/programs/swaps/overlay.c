/* To be preloaded, as an overlay is. */
#include <dlfcn.h>
#include <stdio.h>

void glXSwapBuffers(void *display, unsigned long drawable)
{
    void (*next)(void *, unsigned long) = dlsym(RTLD_NEXT, "glXSwapBuffers");
    next(display, drawable);
    puts("overlay");
}
