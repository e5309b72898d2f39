/*
 * A thread that is stopped by ptrace and let go may see EINTR, and one that is kept stopped becomes a zombie
 * that delays the parent's wait. So each is *parked*: sent to code in the shim that sleeps for ever, and
 * released at once. Where ptrace is refused it is sent a signal, whose handler is the same code.
 */
#include "core/collector/scan/threads.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "core/base/seccomp.h"
#include "core/base/worker.h"
#include "wire/clock.h"
#include "wire/futex.h"

enum { PATIENCE_NS = 2000000000, FIRST_WAIT_US = 20, LONGEST_WAIT_US = 2000, PARKING_CODE_BYTES = 32 };

/* A thread that has been told to stop. */
struct pending_thread {
    pid_t tid;
    bool is_traced; /* or else it was sent the signal */
    struct mp_stopped_thread found;
};

struct stop {
    pid_t pid, own_pid;
    const struct mp_exit_state *state;
    GHashTable *seen; /* tids */
    GArray *pending;
    GArray *threads;
    uint64_t deadline_ns;
};

uint64_t mp_threads_read_signal_context(struct mp_remote *remote, uint64_t address, int64_t call,
                                        struct mp_stopped_thread *thread)
{
    ucontext_t context;
    mp_remote_read(remote, address, &context, sizeof context);
    mp_traced_from_context(&context, call, &thread->registers);
    uint64_t vectors = mp_context_vectors(&context, address);
    mp_remote_read(remote, vectors, thread->vectors, sizeof thread->vectors);
    thread->is_stopped = true;
    uint64_t size_bytes = mp_context_vector_bytes(thread->vectors);
    if (size_bytes < sizeof thread->vectors)
        memset((char *)thread->vectors + size_bytes, 0, sizeof thread->vectors - size_bytes);
    return vectors + size_bytes;
}

/* A debugger would be told of the signal. */
static bool send_signal(const struct stop *stop, pid_t tid)
{
    g_autofree char *status = mp_tasks_read(stop->pid, tid, "status");
    uint64_t bit = UINT64_C(1) << (MP_PARKING_SIGNAL - 1);
    return stop->state->parks_on_signal && !mp_tasks_number(status, "\nTracerPid:", 10) &&
           !(mp_tasks_number(status, "\nSigBlk:", 16) & bit) &&
           tgkill(stop->pid, tid, MP_PARKING_SIGNAL) == 0;
}

/* A snapshot's pause may be just ending. */
static bool seize(const struct stop *stop, pid_t tid)
{
    for (bool was_held = true; !mp_seccomp_kills(SYS_ptrace); mp_sleep_us(FIRST_WAIT_US)) {
        if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0)
            return true;
        if (!was_held || mp_monotonic_ns() > stop->deadline_ns)
            break;
        g_autofree char *status = mp_tasks_read(stop->pid, tid, "status");
        was_held = mp_tasks_is_own((pid_t)mp_tasks_number(status, "\nTracerPid:", 10));
    }
    return false;
}

static void interrupt(const struct stop *stop, pid_t tid)
{
    struct pending_thread thread = {
        .tid = tid, .found.tid = stop->pid == stop->own_pid ? tid : mp_tasks_own_tid(stop->pid, tid)};
    if (thread.found.tid == stop->state->tid)
        return;
    thread.is_traced = seize(stop, tid) && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
    if (!thread.is_traced) {
        if (mp_tasks_has_ended(stop->pid, tid))
            return;
        thread.found.call = mp_tasks_read_call(stop->pid, tid);
    }
    if (thread.is_traced || send_signal(stop, tid))
        g_array_append_val(stop->pending, thread);
    else
        g_array_append_val(stop->threads, thread.found);
}

/* False if there is no thread that has not been seen before. */
static bool interrupt_new_threads(const struct stop *stop)
{
    guint seen_before = g_hash_table_size(stop->seen);
    g_autoptr(GArray) tids = mp_tasks_list(stop->pid);
    for (guint i = 0; i < tids->len; i++)
        if (g_hash_table_add(stop->seen, GINT_TO_POINTER(g_array_index(tids, pid_t, i))))
            interrupt(stop, g_array_index(tids, pid_t, i));
    return g_hash_table_size(stop->seen) > seen_before;
}

static bool transfer(enum __ptrace_request request, pid_t tid, int set, void *registers, size_t size_bytes)
{
    return ptrace(request, tid, (void *)(intptr_t)set, &(struct iovec){registers, size_bytes}) == 0;
}

void mp_threads_read_vectors(pid_t tid, struct mp_stopped_thread *thread)
{
    if (mp_traced_vectors_matter(&thread->registers) &&
        !transfer(PTRACE_GETREGSET, tid, MP_ALL_VECTORS_SET, thread->vectors, sizeof thread->vectors))
        transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, thread->vectors, sizeof thread->vectors);
}

static void park(const struct stop *stop, pid_t tid, struct mp_stopped_thread *thread)
{
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &thread->registers, sizeof thread->registers))
        return;
    mp_threads_read_vectors(tid, thread);
    thread->is_stopped = true;

    uint64_t all_signals = UINT64_MAX;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof all_signals, &all_signals);
    struct user_regs_struct registers = thread->registers;
    mp_traced_jump(&registers, stop->state->parking_code);
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers, sizeof registers);
}

/* This and the next are true once the thread is parked or gone. */
static bool collect_traced(const struct stop *stop, struct pending_thread *thread)
{
    int status;
    pid_t waited = waitpid(thread->tid, &status, WNOHANG | __WALL);
    if (waited == thread->tid && WIFSTOPPED(status)) {
        park(stop, thread->tid, &thread->found);
        intptr_t signal_on_its_way = status >> 16 ? 0 : WSTOPSIG(status);
        ptrace(PTRACE_DETACH, thread->tid, NULL, (void *)signal_on_its_way);
    }
    return waited != 0;
}

static bool collect_signalled(const struct stop *stop, struct pending_thread *thread)
{
    struct mp_blocked_call call = mp_tasks_read_call(stop->pid, thread->tid);
    if (call.pc - stop->state->parking_code > PARKING_CODE_BYTES)
        return mp_tasks_has_ended(stop->pid, thread->tid);
    struct mp_remote remote = {.tid = thread->tid, .pagemap_fd = -1, .page_bytes = (uint64_t)getpagesize()};
    mp_threads_read_signal_context(&remote, call.sp + MP_SIGNAL_CONTEXT_OFFSET, thread->found.call.number,
                                   &thread->found);
    return true;
}

static void collect_all(const struct stop *stop)
{
    GArray *pending = stop->pending;
    for (long wait_us = FIRST_WAIT_US; pending->len && mp_monotonic_ns() < stop->deadline_ns;
         wait_us = MIN(2 * wait_us, LONGEST_WAIT_US)) {
        mp_sleep_us(wait_us);
        for (guint i = pending->len; i-- > 0;) {
            struct pending_thread *thread = &g_array_index(pending, struct pending_thread, i);
            if (!(thread->is_traced ? collect_traced(stop, thread) : collect_signalled(stop, thread)))
                continue;
            if (thread->found.is_stopped)
                g_array_append_val(stop->threads, thread->found);
            g_array_remove_index_fast(pending, i);
        }
    }
    for (guint i = 0; i < pending->len; i++) {
        struct pending_thread *thread = &g_array_index(pending, struct pending_thread, i);
        thread->found.call = mp_tasks_read_call(stop->pid, thread->tid);
        g_array_append_val(stop->threads, thread->found);
    }
    g_array_set_size(pending, 0);
}

static void *stop_all(void *data)
{
    const struct stop *stop = data;
    while (mp_monotonic_ns() < stop->deadline_ns && interrupt_new_threads(stop))
        collect_all(stop);
    return NULL;
}

GArray *mp_threads_stop(pid_t pid, pid_t own_pid, const struct mp_exit_state *state)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof(struct pending_thread));
    struct stop stop = {.pid = pid,
                        .own_pid = own_pid,
                        .state = state,
                        .seen = seen,
                        .pending = pending,
                        .threads = g_array_new(false, false, sizeof(struct mp_stopped_thread)),
                        .deadline_ns = mp_monotonic_ns() + PATIENCE_NS};
    /* When a tracer ends, the kernel releases even the threads that never stopped. */
    GThread *tracer = mp_start_thread("tracer", stop_all, &stop, NULL);
    if (tracer)
        g_thread_join(tracer);
    else
        stop_all(&stop);
    return stop.threads;
}
