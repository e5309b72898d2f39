/* Functions of several kinds for --frame-on, each called three times. With -DLIBRARY it is the plug-in. */
#include <dlfcn.h>
#include <initializer_list>

#include "common.h"

#define STEP __attribute__((noinline))

static void allocate(size_t size)
{
    void *volatile block = malloc(size);
    free(block);
}

#ifdef LIBRARY

static STEP void hidden_in_plug_in()
{
    allocate(5);
}

extern "C" void plug_in_tick()
{
    hidden_in_plug_in();
    allocate(6);
}

#else

static STEP void local_tick(int size)
{
    allocate(size);
}

namespace
{
struct Job {
    STEP void operator()(int size)
    {
        allocate(size);
    }
};
} // namespace

namespace game
{
struct Renderer {
    STEP void present(int size)
    {
        allocate(size);
    }
};

template <typename T> struct Loop {
    static STEP void step(T size)
    {
        allocate(size);
    }
};
} // namespace game

int main(int, char **argv)
{
    for (int i = 0; i < 3; i++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        CHECK(library);
        local_tick(1);
        Job()(4);
        game::Renderer().present(2);
        game::Loop<long>::step(3);
        ((void (*)())dlsym(library, "plug_in_tick"))();
        dlclose(library);
    }
    for (const char *name : {"glXSwapBuffers", "eglSwapBuffers", "vkQueuePresentKHR", "vkGetDeviceProcAddr"})
        CHECK(!dlsym(RTLD_DEFAULT, name));
}

#endif
