/*
 * A thread that is stopped by ptrace and let go may see EINTR, and one that is kept stopped becomes a zombie
 * that delays the parent's wait. So each is sent to code in the shim that sleeps for ever, and released at
 * once.
 */
#include "core/collector/scan/threads.h"

#include <string.h>
#include <sys/wait.h>

#include "core/collector/system/tasks.h"
#include "wire/arch_threads.h"
#include "wire/clock.h"
#include "wire/futex.h"

enum { PATIENCE_NS = 2000000000, FIRST_WAIT_US = 20, LONGEST_WAIT_US = 2000 };

struct hunt {
    pid_t pid;
    const struct mp_exit_state *state;
    GHashTable *seen; /* tids */
    GArray *stopping; /* tids */
    GArray *threads;
    uint64_t deadline_ns;
};

/* Without ptrace, /proc still shows the arguments of a system call that a thread waits in. */
static void add_unstopped(struct hunt *hunt, pid_t tid)
{
    g_autofree char *state = mp_tasks_read_state(hunt->pid, tid);
    if (!state || *state == 'Z' || *state == 'X')
        return;
    struct mp_stopped_thread thread = {0};
    g_autofree char *call = mp_tasks_read(hunt->pid, tid, "syscall");
    char *rest = call;
    for (size_t i = 0; rest && i < MP_THREAD_WORDS; i++)
        thread.registers[i] = g_ascii_strtoull(strsep(&rest, " "), NULL, 16);
    g_array_append_val(hunt->threads, thread);
}

static bool transfer(enum __ptrace_request request, pid_t tid, int set, void *registers, size_t size_bytes)
{
    return ptrace(request, tid, (void *)(intptr_t)set, &(struct iovec){registers, size_bytes}) == 0;
}

static void park(struct hunt *hunt, pid_t tid)
{
    struct user_regs_struct registers;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers, sizeof registers))
        return;
    struct mp_stopped_thread thread = {.sp = mp_traced_sp(&registers),
                                       .thread_pointer = mp_traced_thread_pointer(tid, &registers)};
    /* In another pid namespace this is how the exiting thread is recognised. */
    if (thread.thread_pointer == hunt->state->thread_pointer)
        return;
    memcpy(thread.registers, &registers, sizeof registers);
    if (mp_traced_vectors_matter(&registers))
        transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, (char *)thread.registers + sizeof registers,
                 sizeof thread.registers - sizeof registers);
    g_array_append_val(hunt->threads, thread);

    uint64_t all_signals = UINT64_MAX;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof all_signals, &all_signals);
    mp_traced_jump(&registers, hunt->state->parking_code);
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers, sizeof registers);
}

/* False if there is no thread that has not been seen before. */
static bool interrupt_new_threads(struct hunt *hunt)
{
    guint seen_before = g_hash_table_size(hunt->seen);
    g_autoptr(GArray) tids = mp_tasks_list(hunt->pid);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        if (!g_hash_table_add(hunt->seen, GINT_TO_POINTER(tid)))
            continue;
        if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0 && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0)
            g_array_append_val(hunt->stopping, tid);
        else
            add_unstopped(hunt, tid);
    }
    return g_hash_table_size(hunt->seen) > seen_before;
}

/* True once the thread is parked or gone. */
static bool collect(struct hunt *hunt, pid_t tid)
{
    int status;
    pid_t waited = waitpid(tid, &status, WNOHANG | __WALL);
    if (waited == tid && WIFSTOPPED(status)) {
        park(hunt, tid);
        intptr_t signal_on_its_way = status >> 16 ? 0 : WSTOPSIG(status);
        ptrace(PTRACE_DETACH, tid, NULL, (void *)signal_on_its_way);
    }
    return waited != 0;
}

static void collect_all(struct hunt *hunt)
{
    GArray *stopping = hunt->stopping;
    for (long wait_us = FIRST_WAIT_US; stopping->len && mp_monotonic_ns() < hunt->deadline_ns;
         wait_us = MIN(2 * wait_us, LONGEST_WAIT_US)) {
        mp_sleep_us(wait_us);
        for (guint i = stopping->len; i-- > 0;)
            if (collect(hunt, g_array_index(stopping, pid_t, i)))
                g_array_remove_index_fast(stopping, i);
    }
    for (guint i = 0; i < stopping->len; i++)
        add_unstopped(hunt, g_array_index(stopping, pid_t, i));
    g_array_set_size(stopping, 0);
}

static void *run_hunt(void *data)
{
    struct hunt *hunt = data;
    while (mp_monotonic_ns() < hunt->deadline_ns && interrupt_new_threads(hunt))
        collect_all(hunt);
    return NULL;
}

GArray *mp_threads_stop(pid_t pid, pid_t own_pid, const struct mp_exit_state *state)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) stopping = g_array_new(false, false, sizeof(pid_t));
    struct hunt hunt = {.pid = pid,
                        .state = state,
                        .seen = seen,
                        .stopping = stopping,
                        .threads = g_array_new(false, false, sizeof(struct mp_stopped_thread)),
                        .deadline_ns = mp_monotonic_ns() + PATIENCE_NS};
    if (pid == own_pid)
        g_hash_table_add(seen, GINT_TO_POINTER(state->tid));
    /* When a tracer ends, the kernel releases even the threads that never stopped. */
    g_thread_join(g_thread_new("tracer", run_hunt, &hunt));
    return hunt.threads;
}
