/* A job begins in frame 0, does its work in frame 1, sleeps through frame 2, and ends in frame 3. */
#include <memprof.h>
#include <ucontext.h>

#include "common.h"

static ucontext_t job, scheduler;
static char stack[1 << 17];

static void stream(void)
{
    MEMPROF_ZONE("stream");
    swapcontext(&job, &scheduler);
    usleep(20000);
    swapcontext(&job, &scheduler);
}

int main(void)
{
    getcontext(&job);
    job.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    job.uc_link = &scheduler;
    makecontext(&job, stream, 0);
    for (int frame = 0; frame < 4; frame++) {
        if (frame != 2)
            swapcontext(&scheduler, &job);
        MEMPROF_FRAME();
    }
}
