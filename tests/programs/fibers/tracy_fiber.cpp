// A zone spans a switch that Tracy's macros announce from inside the fiber.
#include <tracy/Tracy.hpp>
#include <ucontext.h>

#include "common.h"

static ucontext_t scheduler, fiber;
static char stack[1 << 18];

static void job()
{
    TracyFiberEnter("fiber one");
    {
        ZoneScopedN("job");
        TracyFiberLeave;
        swapcontext(&fiber, &scheduler);
        TracyFiberEnter("fiber one");
        free(keep(malloc(1002)));
        usleep(100000);
    }
    TracyFiberLeave;
}

int main()
{
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, sizeof stack};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, job, 0);
    {
        ZoneScopedN("first");
        swapcontext(&scheduler, &fiber);
        free(keep(malloc(1001)));
    }
    ZoneScopedN("second");
    swapcontext(&scheduler, &fiber);
    free(keep(malloc(1003)));
}
