/* Swaps: the functions of the graphics interfaces that show a finished picture. */
#ifndef MP_WIRE_SWAPS_H
#define MP_WIRE_SWAPS_H

#include <stdbool.h>
#include <string.h>

enum mp_swap {
    MP_SWAP_GLX,
    MP_SWAP_EGL,
    MP_SWAP_VULKAN,
    MP_EXPORTED_SWAPS,
    /* Only a lookup leads to these. */
    MP_SWAP_EGL_DAMAGE_KHR = MP_EXPORTED_SWAPS,
    MP_SWAP_EGL_DAMAGE_EXT,
    MP_SWAPS
};

static inline const char *mp_swap_name(enum mp_swap swap)
{
    static const char *const names[MP_SWAPS] = {"glXSwapBuffers", "eglSwapBuffers", "vkQueuePresentKHR",
                                                "eglSwapBuffersWithDamageKHR", "eglSwapBuffersWithDamageEXT"};
    return names[swap];
}

/* MP_SWAPS for any other name. */
static inline enum mp_swap mp_swap_named(const char *name)
{
    enum mp_swap swap = 0;
    while (swap < MP_SWAPS && strcmp(name, mp_swap_name(swap)) != 0)
        swap++;
    return swap;
}

/* The exported swap of the same interface. */
static inline enum mp_swap mp_swap_interface(enum mp_swap swap)
{
    return swap < MP_EXPORTED_SWAPS ? swap : MP_SWAP_EGL;
}

#endif
