/*
 * What real drivers do not do on demand. `s` swaps with GL, and a thread of the "driver" presents that later
 * through Vulkan. `t` presents on the program's own thread; with the way `jump` it is left by a longjmp.
 */
#include <setjmp.h>

#include "swaps/script.h"

static jmp_buf before_swap;
static bool jumps;

OPAQUE int vkQueuePresentKHR(void *queue, const void *info)
{
    if (queue)
        longjmp(before_swap, 1);
    errno = EDOM;
    return info ? 7 : 8;
}

OPAQUE void glXSwapBuffers(void *display, unsigned long drawable)
{
    CHECK(!display && drawable);
}

static void *present(void *unused)
{
    CHECK(vkQueuePresentKHR(NULL, NULL) == 8 && errno == EDOM);
    return unused;
}

static void open_all(const char *way)
{
    jumps = strcmp(way, "jump") == 0;
}

static __attribute__((noinline)) void swap_from_deeper(void)
{
    volatile char room[8192];
    for (size_t i = 0; i < sizeof room; i++)
        room[i] = 0;
    glXSwapBuffers(NULL, 1);
    (void)room[0];
}

static void swap(bool is_other)
{
    pthread_t driver;
    if (!is_other) {
        swap_from_deeper();
        CHECK(pthread_create(&driver, NULL, present, NULL) == 0 && pthread_join(driver, NULL) == 0);
    } else if (!setjmp(before_swap)) {
        CHECK(vkQueuePresentKHR(jumps ? &driver : NULL, (void *)8) == 7);
    }
}

static void close_all(void)
{
}
