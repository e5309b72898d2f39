/*
 * With -DLIBRARY, a Vulkan loader with its driver, to be built without symbols or unwind tables. Without, a
 * program that first looks the driver's function up while another thread is presenting through it.
 */
typedef int present_function(void (*meanwhile)(void), const void *info);

#ifdef LIBRARY

static __attribute__((aligned(16), noinline)) int present(void (*meanwhile)(void), const void *info)
{
    if (meanwhile)
        meanwhile();
    return info ? 7 : 8;
}

int vkQueuePresentKHR(void (*meanwhile)(void), const void *info)
{
    return present(meanwhile, info);
}

present_function *vkGetDeviceProcAddr(void *device, const char *name)
{
    return !device && *name ? present : 0;
}

#else

#include "swaps/script.h"

present_function vkQueuePresentKHR, *vkGetDeviceProcAddr(void *device, const char *name);
static present_function *looked_up;

static void *look_up(void *unused)
{
    looked_up = vkGetDeviceProcAddr(NULL, "vkQueuePresentKHR");
    return unused;
}

static void look_up_on_other_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, look_up, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void swap(bool is_other)
{
    CHECK((is_other ? looked_up(NULL, NULL) : vkQueuePresentKHR(look_up_on_other_thread, NULL)) == 8);
}

static void open_all(const char *way)
{
    (void)way;
}

static void close_all(void)
{
}

#endif
