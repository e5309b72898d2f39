/* Notices the stacks that a program runs on besides its threads' own, for the leak scan. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "preload/recording/exit_state.h"
#include "preload/session/internal.h"
#include "preload/session/real.h"

/* Only the kernel knows a thread's signal stack, and it tells no other thread. */
MP_EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
    int result =
        mp_real_sigaltstack ? mp_real_sigaltstack(stack, old) : (int)syscall(SYS_sigaltstack, stack, old);
    if (result == 0 && stack)
        syscall(SYS_sigaltstack, NULL, &mp_signal_stack);
    return result;
}

/* As a tail call, it leaves no frame of its own in the saved context. */
MP_EXPORT int swapcontext(ucontext_t *restrict saved, const ucontext_t *restrict next)
{
    if (MP_UNLIKELY(!mp_real_swapcontext))
        mp_real_swapcontext = dlsym(RTLD_NEXT, "swapcontext");
    /* The shim's unwinder switches stacks too. */
    if (MP_UNLIKELY(!mp_has_fibers) && !mp_is_internal)
        mp_has_fibers = true;
    return mp_real_swapcontext(saved, next);
}
