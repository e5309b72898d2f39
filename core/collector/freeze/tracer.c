#include "core/collector/freeze/tracer.h"

#include <linux/rseq.h>
#include <sys/wait.h>

#include "core/base/seccomp.h"
#include "core/collector/system/tasks.h"
#include "wire/clock.h"

enum {
    FEW_THREADS = 64,
    COPY_PATIENCE_NS = 1000000000,
    NEWS_WAIT_NS = 500000,
    LATE_NS = 2000000,
    ERRAND_PATIENCE_S = 20,
    SYSTEM_CALL_STOP = SIGTRAP | 0x80
};

bool mp_tracer_read(pid_t tid, uint64_t address, void *buffer, size_t size_bytes)
{
    struct iovec ours = {buffer, size_bytes}, theirs = {(void *)address, size_bytes};
    return MP_UNLESS_FATAL(SYS_process_vm_readv, process_vm_readv(tid, &ours, 1, &theirs, 1, 0)) ==
           (ssize_t)size_bytes;
}

bool mp_tracer_read_flag(pid_t tid, uint64_t address)
{
    uint8_t flag = 0;
    return mp_tracer_read(tid, address, &flag, sizeof flag) && flag;
}

bool mp_tracer_write(pid_t tid, uint64_t address, const void *buffer, size_t size_bytes)
{
    struct iovec ours = {(void *)buffer, size_bytes}, theirs = {(void *)address, size_bytes};
    return MP_UNLESS_FATAL(SYS_process_vm_writev, process_vm_writev(tid, &ours, 1, &theirs, 1, 0)) ==
           (ssize_t)size_bytes;
}

void mp_tracer_init(struct mp_tracer *tracer, pid_t pid, const struct mp_freeze_guide *guide)
{
    *tracer = (struct mp_tracer){.pid = pid,
                                 .guide = guide,
                                 .tracees = g_ptr_array_new_with_free_func(g_free),
                                 .by_tid = g_hash_table_new(NULL, NULL)};
}

void mp_tracer_clear(struct mp_tracer *tracer)
{
    g_ptr_array_unref(tracer->tracees);
    g_hash_table_unref(tracer->by_tid);
}

static void go_on(enum __ptrace_request how, pid_t tid, int signal)
{
    ptrace(how, tid, NULL, (void *)(intptr_t)signal);
}

/* The signal that a stopped thread was about to get, or 0. */
static int signal_of(int status)
{
    return status >> 16 || WSTOPSIG(status) == SYSTEM_CALL_STOP ? 0 : WSTOPSIG(status);
}

static bool set_registers(pid_t tid, struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers}) == 0;
}

static bool get_registers(pid_t tid, struct user_regs_struct *registers)
{
    return ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers}) == 0;
}

void mp_tracee_write_registers(struct mp_tracee *tracee)
{
    set_registers(tracee->tid, &tracee->registers);
}

/* It does not wait long, since another tracer of ours may take the SIGCHLD. */
static void await_news(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = NEWS_WAIT_NS});
}

/* This comes first, so that the thread sees no EINTR even if the collector is killed during the stop. */
static void undo_interruption(struct mp_tracee *tracee)
{
    struct mp_system_call call = mp_traced_call(&tracee->registers);
    /* Whatever close returns, the descriptor is gone. */
    if (call.number < 0 || call.result != -EINTR || call.number == SYS_close)
        return;
    call.result = MP_RESTART_UNLESS_HANDLED;
    mp_traced_set_call(&tracee->registers, &call);
    mp_tracee_write_registers(tracee);
    tracee->was_interrupted = true;
}

static void take_news(const struct mp_tracer *tracer, struct mp_tracee *tracee, int status)
{
    if (!WIFSTOPPED(status)) {
        tracee->state = MP_TRACEE_GONE;
    } else if (get_registers(tracee->tid, &tracee->registers)) {
        undo_interruption(tracee);
        if (!signal_of(status)) {
            tracee->state = MP_TRACEE_STOPPED;
            tracee->found = tracee->registers;
            if (tracer->note_stop)
                tracer->note_stop(tracer->context, tracee);
            return;
        }
        /* It takes its signal, and stops before the first instruction of the handler. */
        go_on(PTRACE_INTERRUPT, tracee->tid, 0);
        go_on(PTRACE_CONT, tracee->tid, signal_of(status));
    }
}

/* Waiting for any thread takes time for each, so the expected ones are asked by name first. */
static bool collect_news(const struct mp_tracer *tracer, bool is_late)
{
    enum { FLAGS = WNOHANG | __WALL | __WNOTHREAD };
    int status;
    bool has_all = true;
    for (guint i = 0; i < tracer->tracees->len; i++) {
        struct mp_tracee *tracee = tracer->tracees->pdata[i];
        if (tracee->state != MP_TRACEE_STOPPING)
            continue;
        pid_t waited = waitpid(tracee->tid, &status, FLAGS);
        if (waited > 0)
            take_news(tracer, tracee, status);
        /* An exec changes a thread's id. The end of the first is told only after that of all others. */
        else if (waited < 0 ||
                 (is_late && tracee->tid == tracer->pid && mp_tasks_has_ended(tracer->pid, tracer->pid)))
            tracee->state = MP_TRACEE_GONE;
        has_all &= tracee->state != MP_TRACEE_STOPPING;
    }
    for (pid_t tid; is_late && (tid = waitpid(-1, &status, FLAGS)) > 0; has_all = false)
        if (g_hash_table_contains(tracer->by_tid, GINT_TO_POINTER(tid)))
            take_news(tracer, g_hash_table_lookup(tracer->by_tid, GINT_TO_POINTER(tid)), status);
    return has_all;
}

bool mp_tracer_await(const struct mp_tracer *tracer, uint64_t patience_ns)
{
    uint64_t start_ns = mp_monotonic_ns();
    for (uint64_t waited_ns = 0; !collect_news(tracer, waited_ns > LATE_NS); await_news()) {
        if (waited_ns > patience_ns)
            return false;
        waited_ns = mp_monotonic_ns() - start_ns;
    }
    return true;
}

/* Returns 0 or an errno. */
static int seize(struct mp_tracer *tracer, pid_t tid)
{
    struct mp_tracee *tracee = g_new0(struct mp_tracee, 1);
    tracee->tid = tid;
    g_ptr_array_add(tracer->tracees, tracee);
    g_hash_table_insert(tracer->by_tid, GINT_TO_POINTER(tid), tracee);
    if (MP_UNLESS_FATAL(SYS_ptrace, ptrace(PTRACE_SEIZE, tid, NULL, NULL)) == 0)
        return 0;
    int cause = errno;
    tracee->state = MP_TRACEE_GONE;
    return mp_tasks_has_ended(tracer->pid, tid) ? ESRCH : cause;
}

/*
 * The kernel keeps even an ignored signal that is meant for a traced thread, and if that is stopped, wakes
 * another. Should a third take the signal, the woken one fails with EINTR and never stops for us to mend
 * that. So all are traced before any is stopped, and those that signals are meant for stop last. Returns 0 or
 * an errno.
 */
static int interrupt_new_threads(struct mp_tracer *tracer)
{
    int refusal = 0;
    guint first = tracer->tracees->len;
    g_autoptr(GArray) tids = mp_tasks_list(tracer->pid);
    for (guint i = tids->len; i-- > 0 && !refusal;) {
        pid_t tid = g_array_index(tids, pid_t, i);
        int cause = g_hash_table_contains(tracer->by_tid, GINT_TO_POINTER(tid)) ? 0 : seize(tracer, tid);
        refusal = cause == ESRCH ? 0 : cause;
    }
    /* The first thread leads the list again. */
    void **tracees = tracer->tracees->pdata;
    for (guint low = first, high = tracer->tracees->len; low + 1 < high; low++) {
        void *swapped = tracees[--high];
        tracees[high] = tracees[low];
        tracees[low] = swapped;
    }
    g_autoptr(GArray) addressees = g_array_new(false, false, sizeof(pid_t));
    for (guint i = first; i < tracer->tracees->len; i++) {
        pid_t tid = ((const struct mp_tracee *)tracees[i])->tid;
        if (tid == tracer->pid ||
            (tracer->tracees->len <= FEW_THREADS && mp_tasks_has_children(tracer->pid, tid)))
            g_array_append_val(addressees, tid);
        else
            go_on(PTRACE_INTERRUPT, tid, 0);
    }
    for (guint i = 0; i < addressees->len; i++)
        go_on(PTRACE_INTERRUPT, g_array_index(addressees, pid_t, i), 0);
    return refusal;
}

int mp_tracer_stop(struct mp_tracer *tracer, uint64_t patience_ns)
{
    int refusal = 0;
    /* A thread may make another before it stops, so the last look comes after all have. */
    for (guint known = G_MAXUINT;; refusal = interrupt_new_threads(tracer)) {
        if (!mp_tracer_await(tracer, patience_ns))
            return ETIMEDOUT;
        if (refusal || known == tracer->tracees->len)
            return refusal;
        known = tracer->tracees->len;
    }
}

/* The kernel aborts a restartable sequence that was interrupted, but an errand would make it forget to. */
static void abort_sequence(struct mp_tracee *tracee)
{
    struct __ptrace_rseq_configuration where = {0};
    struct rseq_cs sequence;
    uint64_t address = 0;
    struct mp_system_call call = mp_traced_call(&tracee->registers);
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof where, &where);
    if (where.rseq_abi_pointer &&
        mp_tracer_read(tracee->tid, where.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &address,
                       sizeof address) &&
        address && mp_tracer_read(tracee->tid, address, &sequence, sizeof sequence) &&
        call.pc - sequence.start_ip < sequence.post_commit_offset)
        mp_traced_jump(&tracee->registers, sequence.abort_ip);
}

static bool begin_errand(const struct mp_tracer *tracer, struct mp_tracee *tracee, struct mp_errand *errand)
{
    const uint64_t all_signals = UINT64_MAX;
    const intptr_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK;
    abort_sequence(tracee);
    struct user_regs_struct registers = tracee->registers;
    mp_traced_begin_errand(&registers, tracer->guide->errand_code, tracer->guide->errand);
    errand->registers = tracee->registers;
    mp_traced_restart(&errand->registers);
    /* In this order, the thread is whole after whichever step the collector dies. */
    if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof errand->signal_mask, &errand->signal_mask) != 0 ||
        ptrace(PTRACE_SETOPTIONS, tracee->tid, NULL, (void *)options) != 0 ||
        !mp_tracer_write(tracee->tid, tracer->guide->errand, errand, sizeof *errand) ||
        !set_registers(tracee->tid, &registers))
        return false;
    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof all_signals, &all_signals);
    tracee->state = MP_TRACEE_STOPPING;
    go_on(PTRACE_SYSCALL, tracee->tid, 0);
    return true;
}

/*
 * Its last call is allowed to finish, and it stops where the kernel looks for signals, as it had before. Only
 * from there is an interrupted call restarted, or ended by a signal that has come meanwhile.
 */
static void follow_errand(const struct mp_tracer *tracer, struct mp_tracee *tracee, int status)
{
    struct user_regs_struct registers;
    if (!get_registers(tracee->tid, &registers))
        return;
    struct mp_system_call call = mp_traced_call(&registers);
    if (call.pc != tracer->guide->errand_done) {
        if (tracer->watch_errand && WSTOPSIG(status) == SYSTEM_CALL_STOP)
            tracer->watch_errand(tracer->watch_data, &call);
        go_on(PTRACE_SYSCALL, tracee->tid, signal_of(status));
    } else if (status >> 16 != PTRACE_EVENT_STOP) {
        go_on(PTRACE_INTERRUPT, tracee->tid, 0);
        go_on(PTRACE_CONT, tracee->tid, signal_of(status));
    } else {
        mp_tracee_write_registers(tracee);
        tracee->state = MP_TRACEE_STOPPED;
    }
}

/* The processes that an errand has made, the copy among them. */
struct offspring {
    int running;
    pid_t copy;
};

static void follow_offspring(struct offspring *offspring, pid_t pid, int status)
{
    if (!WIFSTOPPED(status) && pid == offspring->copy) {
        offspring->copy = 0;
    } else if (!WIFSTOPPED(status)) {
        offspring->running--;
    } else if (signal_of(status) == MP_COPY_READY_SIGNAL) {
        offspring->running--;
        offspring->copy = pid;
    } else {
        go_on(PTRACE_CONT, pid, 0);
    }
}

bool mp_tracer_run_errand(struct mp_tracer *tracer, struct mp_tracee *tracee, struct mp_errand *errand,
                          pid_t *copy)
{
    struct offspring offspring = {0};
    uint64_t deadline_ns = mp_monotonic_ns() + ERRAND_PATIENCE_S * UINT64_C(1000000000);
    bool has_begun = begin_errand(tracer, tracee, errand);
    while ((tracee->state == MP_TRACEE_STOPPING || offspring.running > 0) &&
           mp_monotonic_ns() < deadline_ns) {
        int status;
        pid_t tid = waitpid(-1, &status, WNOHANG | __WALL | __WNOTHREAD);
        struct mp_tracee *thread = g_hash_table_lookup(tracer->by_tid, GINT_TO_POINTER(tid));
        if (tid <= 0) {
            await_news();
            if (tid < 0 && !offspring.running)
                tracee->state = MP_TRACEE_GONE;
            else if (tracer->watch_errand)
                tracer->watch_errand(tracer->watch_data, NULL);
            continue;
        }
        offspring.running += status >> 16 == PTRACE_EVENT_CLONE || status >> 16 == PTRACE_EVENT_VFORK;
        if (!thread)
            follow_offspring(&offspring, tid, status);
        else if (WIFSTOPPED(status))
            follow_errand(tracer, thread, status);
        else
            thread->state = MP_TRACEE_GONE;
    }
    *copy = offspring.copy;
    return has_begun && tracee->state == MP_TRACEE_STOPPED &&
           mp_tracer_read(tracee->tid, tracer->guide->errand, errand, sizeof *errand);
}

/* Whether signals for the whole process are meant for it. In a large pool, the idle ones are not asked. */
static bool is_addressee(const struct mp_tracer *tracer, const struct mp_tracee *tracee)
{
    if (tracee->tid == tracer->pid)
        return true;
    if (tracer->tracees->len > FEW_THREADS && mp_traced_call(&tracee->registers).number == SYS_futex)
        return false;
    return mp_tasks_has_children(tracer->pid, tracee->tid);
}

void mp_tracer_resume(struct mp_tracer *tracer)
{
    /* Addressees go first, as for the stop, and busy threads last: they may take the processor from us. */
    enum { ADDRESSEE, IN_CALL, BUSY, NEVER };
    g_autofree char *turns = g_malloc(tracer->tracees->len + 1);
    for (guint i = 0; i < tracer->tracees->len; i++) {
        const struct mp_tracee *tracee = tracer->tracees->pdata[i];
        if (tracee->state != MP_TRACEE_STOPPED)
            turns[i] = NEVER;
        else if (is_addressee(tracer, tracee))
            turns[i] = ADDRESSEE;
        else
            turns[i] = mp_traced_call(&tracee->registers).number < 0 ? BUSY : IN_CALL;
    }
    for (int turn = ADDRESSEE; turn < NEVER; turn++)
        for (guint i = 0; i < tracer->tracees->len; i++)
            if (turns[i] == turn)
                go_on(PTRACE_DETACH, ((const struct mp_tracee *)tracer->tracees->pdata[i])->tid, 0);
    for (guint i = tracer->tracees->len; i-- > 0;) {
        const struct mp_tracee *tracee = tracer->tracees->pdata[i];
        if (tracee->state != MP_TRACEE_STOPPING) {
            g_hash_table_remove(tracer->by_tid, GINT_TO_POINTER(tracee->tid));
            g_ptr_array_remove_index_fast(tracer->tracees, i);
        }
    }
}

bool mp_tracer_run_copy(pid_t copy)
{
    int status;
    pid_t waited;
    uint64_t deadline_ns = mp_monotonic_ns() + COPY_PATIENCE_NS;
    go_on(PTRACE_CONT, copy, 0);
    while ((waited = waitpid(copy, &status, WNOHANG | __WALL)) == 0 && mp_monotonic_ns() < deadline_ns)
        await_news();
    bool is_stopped = waited > 0 && WIFSTOPPED(status);
    if (is_stopped && signal_of(status) == MP_COPY_READY_SIGNAL)
        return true;
    if (is_stopped || !waited) {
        kill(copy, SIGKILL);
        mp_tracer_end_copy(copy);
    }
    return false;
}

void mp_tracer_end_copy(pid_t copy)
{
    int status;
    do
        go_on(PTRACE_CONT, copy, 0);
    while (waitpid(copy, &status, __WALL) == copy && WIFSTOPPED(status));
}

void mp_tracer_reap_ended(pid_t pid)
{
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    for (guint i = 0; i < tids->len; i++)
        if (mp_tasks_has_ended(pid, g_array_index(tids, pid_t, i)))
            waitpid(g_array_index(tids, pid_t, i), NULL, WNOHANG | __WALL);
}
