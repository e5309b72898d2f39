/* Uses contexts but not memprof.h, and checks that a saved one resumes in its own code. */
#include <dlfcn.h>
#include <ucontext.h>

#include "common.h"
#include "wire/arch.h"

static ucontext_t caller, fiber;

static void look_at_caller(void)
{
    Dl_info own, resumed;
    CHECK(dladdr(&caller, &own) && dladdr((void *)mp_context_register(&caller, MP_REGISTER_IP), &resumed));
    CHECK(own.dli_fbase == resumed.dli_fbase);
}

int main(void)
{
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, look_at_caller, 0);
    CHECK(swapcontext(&caller, &fiber) == 0);
    free(keep(malloc(1001)));
    return 0;
}
