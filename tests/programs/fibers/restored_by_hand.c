/* Recovers from a fault inside a zone: its handler restores only the registers that a call preserves. */
#include <memprof.h>
#include <signal.h>
#include <ucontext.h>

#include "common.h"

static ucontext_t saved;
static volatile sig_atomic_t has_faulted;

static void go_back(int signal, siginfo_t *info, void *interrupted)
{
    (void)signal, (void)info;
    mcontext_t *to = &((ucontext_t *)interrupted)->uc_mcontext;
#if defined __x86_64__
    static const int kept[] = {REG_RIP, REG_RSP, REG_RBP, REG_RBX, REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        to->gregs[kept[i]] = saved.uc_mcontext.gregs[kept[i]];
#else
    for (int i = 19; i <= 30; i++)
        to->regs[i] = saved.uc_mcontext.regs[i];
    to->sp = saved.uc_mcontext.sp;
    to->pc = saved.uc_mcontext.regs[30];
#endif
    has_faulted = 1;
}

int main(void)
{
    MEMPROF_ZONE("main");
    const struct sigaction action = {.sa_sigaction = go_back, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    getcontext(&saved);
    if (!has_faulted)
        raise(SIGSEGV);
    free(keep(malloc(1001)));
    return 0;
}
