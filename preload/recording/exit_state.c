#include "preload/recording/exit_state.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>

#include "preload/recording/thread.h"
#include "preload/session/pending_mappings.h"
#include "preload/session/real.h"
#include "preload/unwinding/unwinder.h"
#include "wire/arch_threads.h"
#include "wire/futex.h"

enum { HOOK_WAITS = 500, HOOK_WAIT_US = 200 };

extern void *__libc_stack_end;

/* Where the collector sends the other threads once it has their registers. */
extern const char mp_parking_code[] __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n.balign 4\nmp_parking_code:\n" MP_PARKING_CODE ".popsection");

static struct mp_exit_state known_at_start;

void mp_exit_state_resolve(void)
{
    /* Both are private to glibc, and kept for debuggers and sanitizers. */
    void (*get_static_tls)(size_t *, size_t *) = mp_real_next("_dl_get_tls_static_info");
    const uint32_t *descriptor_bytes = mp_real_next("_thread_db_sizeof_pthread");
    if (get_static_tls && descriptor_bytes) {
        size_t static_bytes, alignment;
        get_static_tls(&static_bytes, &alignment);
        known_at_start.tls_bytes_below = mp_tls_bytes_below(static_bytes, *descriptor_bytes);
        known_at_start.tls_bytes_above = mp_tls_bytes_above(static_bytes, *descriptor_bytes);
    }
    known_at_start.first_thread_pointer = (uintptr_t)__builtin_thread_pointer();
    known_at_start.arguments = (uintptr_t)__libc_stack_end;
    known_at_start.parking_code = (uintptr_t)mp_parking_code;
    known_at_start.loader = _r_debug.r_brk;
    known_at_start.libc = (uintptr_t)gnu_get_libc_version();
    known_at_start.allocator = (uintptr_t)mp_real.malloc;
}

static bool is_other_thread_in_hook(pid_t own_tid)
{
    for (const volatile struct mp_thread_state *thread = mp_rings->threads; thread; thread = thread->next)
        if (thread->gate == MP_GATE_BUSY && thread->tid != own_tid)
            return true;
    return false;
}

void mp_exit_state_fill(struct mp_exit_state *state)
{
    *state = known_at_start;
    state->thread_pointer = (uintptr_t)__builtin_thread_pointer();
    state->environment = (uintptr_t)environ;
    state->tid = gettid();
    state->single_threaded = __libc_single_threaded != 0;
    state->mappings_missed = mp_pending_mappings_missed;
    mp_unwinder_find_exit_caller((void *)state->libc, &state->caller);
    /* Under Yama only an ancestor could look otherwise. */
    prctl(PR_SET_PTRACER, mp_control->collector_pid);
    /* A thread stopped inside realloc would hold pointers in a block that the collector does not know. */
    for (int waits = 0; waits < HOOK_WAITS && is_other_thread_in_hook(state->tid); waits++)
        mp_sleep_us(HOOK_WAIT_US);
}
