#include "preload/recording/exit_state.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include "preload/recording/built_in_suppressions.h"
#include "preload/recording/errands.h"
#include "preload/recording/thread.h"
#include "preload/session/detours.h"
#include "preload/session/pending_mappings.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"
#include "preload/unwinding/unwinder.h"
#include "wire/arch_threads.h"
#include "wire/futex.h"

enum { HOOK_WAITS = 500, HOOK_WAIT_US = 200 };

extern void *__libc_stack_end;

/* Where the collector sends the other threads once it has their registers. */
extern const char mp_parking_code[] __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n.balign 4\nmp_parking_code:\n" MP_PARKING_CODE ".popsection");

__thread stack_t mp_signal_stack;
_Atomic bool mp_has_fibers;
int (*mp_real_sigaltstack)(const stack_t *, stack_t *);

static struct mp_exit_state *const known_at_start = &mp_freeze_guide.state;

/* glibc describes a field to debuggers by its width, its count and its offset. */
static uint32_t field_offset(const char *name, bool *is_known)
{
    const uint32_t *description = mp_real_next(name);
    *is_known &= description != NULL;
    return description ? description[2] : 0;
}

/* All of these are private to glibc, and kept for debuggers and sanitizers. */
static void find_threads(void)
{
    void (*get_static_tls)(size_t *, size_t *) = mp_real_next("_dl_get_tls_static_info");
    const uint32_t *descriptor_bytes = mp_real_next("_thread_db_sizeof_pthread");
    uintptr_t loader_data = (uintptr_t)mp_real_next("_rtld_global");
    bool is_known = get_static_tls && descriptor_bytes && loader_data;
    struct mp_thread_layout threads = {0};
    threads.with_own_stacks = loader_data + field_offset("_thread_db_rtld_global__dl_stack_used", &is_known);
    threads.with_given_stacks =
        loader_data + field_offset("_thread_db_rtld_global__dl_stack_user", &is_known);
    threads.link_offset = field_offset("_thread_db_pthread_list", &is_known);
    threads.tid_offset = field_offset("_thread_db_pthread_tid", &is_known);
    threads.last_known_offset = field_offset("_thread_db_pthread_nextevent", &is_known);
    /* These two are not described, but lie next to fields that are. */
    threads.cached = threads.with_given_stacks + 2 * sizeof(void *);
    threads.result_offset =
        field_offset("_thread_db_pthread_schedparam_sched_priority", &is_known) - sizeof(void *);
    if (!is_known)
        return;
    size_t static_bytes, alignment;
    get_static_tls(&static_bytes, &alignment);
    threads.size_bytes = *descriptor_bytes;
    known_at_start->threads = threads;
    known_at_start->tls_bytes_below = mp_tls_bytes_below(static_bytes, *descriptor_bytes);
    known_at_start->tls_bytes_above = mp_tls_bytes_above(static_bytes, *descriptor_bytes);
}

static int64_t from_thread_pointer(const void *variable)
{
    return (int64_t)((uintptr_t)variable - (uintptr_t)__builtin_thread_pointer());
}

/* A library that is only an allocator keeps nothing there but its caches of free blocks. */
static int find_allocator_tls(struct dl_phdr_info *module, size_t size_bytes, void *unused)
{
    (void)size_bytes, (void)unused;
    if (!module->dlpi_tls_data || !mp_is_dedicated_allocator(basename(module->dlpi_name)))
        return 0;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            known_at_start->allocator_tls_bytes = module->dlpi_phdr[i].p_memsz;
    known_at_start->allocator_tls_offset = from_thread_pointer(module->dlpi_tls_data);
    return 1;
}

/* It is the only address in the C library that makecontext leaves on a new stack. */
static uint64_t find_fiber_return(void)
{
    static uint64_t stack[16];
    static ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof stack}};
    makecontext(&context, mp_exit_state_resolve, 0);
    for (size_t i = 0; i < sizeof stack / sizeof *stack; i++)
        if (stack[i])
            return stack[i];
    return 0;
}

static void complete_guide(struct mp_freeze_guide *guide)
{
    guide->environment = (uintptr_t)&environ;
    guide->has_fibers = (uintptr_t)&mp_has_fibers;
    guide->mappings_missed = (uintptr_t)&mp_pending_mappings_missed;
    guide->is_sandboxed = (uintptr_t)&mp_process_is_sandboxed;
    mp_errands_describe(guide);
}

void mp_exit_state_resolve(void)
{
    find_threads();
    /* A sanitizer intercepts that call, and may not be ready for it yet. */
    if (!mp_real.is_libc && !mp_real.is_sanitizer)
        dl_iterate_phdr(find_allocator_tls, NULL);
    mp_real_sigaltstack = mp_real_next("sigaltstack");
    known_at_start->signal_stack_offset = from_thread_pointer(&mp_signal_stack);
    known_at_start->first_thread_pointer =
        mp_attach_state ? mp_attach_state->order.first_thread_pointer : (uintptr_t)__builtin_thread_pointer();
    known_at_start->arguments = (uintptr_t)__libc_stack_end;
    known_at_start->parking_code = (uintptr_t)mp_parking_code;
    known_at_start->loader = mp_real.loader->r_brk;
    known_at_start->libc = (uintptr_t)gnu_get_libc_version();
    known_at_start->allocator = (uintptr_t)mp_detours_function(mp_real.malloc);
    known_at_start->fiber_return = mp_real.is_sanitizer ? 0 : find_fiber_return();
    complete_guide(&mp_freeze_guide);
}

void mp_exit_state_allow_collector(void)
{
    int saved_errno = errno;
    /* In another pid namespace, that number is somebody else's. */
    if (!mp_attach_state && !mp_process_is_sandboxed && mp_process->record &&
        !mp_process->record->facts.in_new_pid_namespace)
        syscall(SYS_prctl, PR_SET_PTRACER, mp_control->collector_pid, 0, 0, 0);
    errno = saved_errno;
}

static bool is_other_thread_in_hook(pid_t own_tid)
{
    for (const volatile struct mp_thread_state *thread = mp_rings->threads; thread; thread = thread->next)
        if (thread->gate == MP_GATE_BUSY && thread->tid != own_tid)
            return true;
    return false;
}

/* glibc's sigaction refuses this signal. The handler never returns, so any address serves to return to. */
static bool park_on_signal(void)
{
    enum { HAS_RESTORER = 0x04000000 };
    const uint64_t code = (uintptr_t)mp_parking_code;
    const struct {
        uint64_t handler, flags, restorer, mask;
    } action = {code, SA_SIGINFO | SA_ONSTACK | HAS_RESTORER, code, UINT64_MAX};
    return syscall(SYS_rt_sigaction, MP_PARKING_SIGNAL, &action, NULL, sizeof action.mask) == 0;
}

/* Signals are blocked until the end, so these would never be delivered. */
static void take_signal_values(struct mp_exit_state *state)
{
    const uint64_t all = UINT64_MAX;
    siginfo_t signal;
    for (size_t i = 0; i < MP_MAX_SIGNAL_VALUES &&
                       syscall(SYS_rt_sigtimedwait, &all, &signal, &(struct timespec){0}, sizeof all) > 0;
         i++)
        state->signal_values[i] = signal.si_code == SI_QUEUE ? (uintptr_t)signal.si_value.sival_ptr : 0;
}

static void describe_caller(struct mp_exit_state *state)
{
    *state = *known_at_start;
    state->thread_pointer = (uintptr_t)__builtin_thread_pointer();
    state->environment = (uintptr_t)environ;
    state->tid = gettid();
    state->single_threaded = __libc_single_threaded != 0;
    state->mappings_missed = mp_pending_mappings_missed;
    if (!mp_has_fibers)
        state->fiber_return = 0;
    mp_unwinder_find_exit_caller((void *)state->libc, &state->caller);
}

void mp_ask_for_snapshot(const char *name)
{
    mp_startup();
    if (!mp_process_is_recording())
        return;
    mp_built_in_suppressions_send();
    struct mp_internal_section section = mp_internal_begin();
    struct mp_mailbox_request *request = mp_process_request(MP_REQUEST_OWN_SNAPSHOT, name);
    if (request) {
        describe_caller(&request->body.exit.state);
        mp_mailbox_send(request);
        mp_mailbox_end(request);
    }
    mp_internal_end(&section);
}

void mp_exit_state_fill(struct mp_exit_state *state)
{
    describe_caller(state);
    if (!mp_process_is_sandboxed) {
        take_signal_values(state);
        state->parks_on_signal = !state->single_threaded && park_on_signal();
    }
    /* The program may have named another tracer since. */
    mp_exit_state_allow_collector();
    /* A thread stopped inside realloc would hold pointers in a block that the collector does not know. */
    for (int waits = 0; waits < HOOK_WAITS && is_other_thread_in_hook(state->tid); waits++)
        mp_sleep_us(HOOK_WAIT_US);
}
