#include "preload/recording/ending.h"

#include <stdalign.h>

#include "preload/recording/built_in_suppressions.h"
#include "preload/recording/exit_state.h"
#include "preload/recording/thread.h"
#include "wire/arch_freeze.h"

struct ending {
    int code;                  /* or the signal's number */
    const ucontext_t *context; /* NULL unless a signal ends the process */
};

extern MP_HIDDEN void mp_call_on_stack(const struct ending *argument, void (*function)(const struct ending *),
                                       void *stack_top);
__asm__(".pushsection .text\n.balign 4\n" MP_ASM_LABEL(mp_call_on_stack) MP_CALL_ON_STACK_CODE ".popsection");

static bool is_introduced(void)
{
    return mp_control && mp_process->id && mp_process->pid == getpid();
}

bool mp_is_recorded_process(void)
{
    return mp_process_is_recording() && is_introduced();
}

static _Noreturn void sleep_for_ever(void)
{
    for (;;)
        syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
}

static void report(const struct ending *ending)
{
    mp_built_in_suppressions_send();
    mp_internal_begin();
    /* From here other threads stop at their next event, which would otherwise miss the capture. */
    mp_process->exiting = true;
    mp_control->epoch++;

    struct mp_mailbox_request *request =
        mp_process_request(ending->context ? MP_REQUEST_FATAL_SIGNAL : MP_REQUEST_EXIT, NULL);
    if (request) {
        request->body.exit.code = ending->code & 0xff;
        request->body.exit.signal_context = (uintptr_t)ending->context;
        mp_exit_state_fill(&request->body.exit.state);
        if (mp_mailbox_send(request) && request->text[0])
            mp_process_say(request->text, "");
        mp_mailbox_end(request);
    }
    /* Tells of a failure in the last write. */
    mp_process_is_recording();
}

static void claim_ending(void)
{
    /* A pid, since a child may inherit it. */
    static _Atomic pid_t claimed_by;
    const uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    if (atomic_exchange(&claimed_by, mp_process->pid) == mp_process->pid)
        sleep_for_ever();
}

void mp_ending_report_exit(int code)
{
    claim_ending();
    report(&(struct ending){.code = code});
}

static void report_on_own_stack(const struct ending *ending)
{
    static alignas(16) char stack[128 << 10];
    if (!is_introduced())
        return;
    claim_ending();
    mp_call_on_stack(ending, report, stack + sizeof stack);
}

void mp_ending_report_raw_exit(int code)
{
    report_on_own_stack(&(struct ending){.code = code});
}

void mp_ending_report_signal(int number, const ucontext_t *context)
{
    report_on_own_stack(&(struct ending){number, context});
}
