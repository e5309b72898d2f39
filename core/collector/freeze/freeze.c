#include "core/collector/freeze/freeze.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "core/base/seccomp.h"
#include "core/collector/freeze/obstacles.h"
#include "core/collector/scan/kernel_roots.h"
#include "core/collector/scan/threads.h"
#include "wire/clock.h"

enum {
    SCAN_BYTES_A_BLOCK = 64,
    SCAN_BYTES = 8 << 20,
    FEW_DESCRIPTORS = 512, /* looking at more would lengthen the pause */
    WATCH_INTERVAL_NS = 5000000,
};

/* What the freezes that are under way may yet need. */
static _Atomic uint64_t promised_bytes;

struct freeze {
    const struct mp_freeze_order *order;
    pid_t tid;    /* of a thread that has not ended */
    char *status; /* that thread's */
    struct mp_freeze_guide guide;
    GStrv cgroups;
    uint64_t promised_bytes;
    struct mp_uncopied uncopied;
    char *why_no_copy;

    struct mp_pause pause;
    struct mp_errand errand;
    struct mp_frozen_process frozen;
    sem_t released;
};

static bool is_dying(const struct freeze *freeze)
{
    return freeze->order->signal_context != 0;
}

static bool may_stand_still(const struct freeze *freeze)
{
    return freeze->order->may_stop_long || is_dying(freeze);
}

static pid_t living_thread(pid_t pid)
{
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    for (guint i = 0; i < tids->len; i++)
        if (!mp_tasks_has_ended(pid, g_array_index(tids, pid_t, i)))
            return g_array_index(tids, pid_t, i);
    return pid;
}

static void promise(struct freeze *freeze, uint64_t size_bytes)
{
    promised_bytes += size_bytes - freeze->promised_bytes;
    freeze->promised_bytes = size_bytes;
}

/* Decides, while the process still runs, whether there can be a scan and a copy. */
static char *plan(struct freeze *freeze)
{
    static GMutex one_at_a_time;
    const struct mp_freeze_order *order = freeze->order;
    uint64_t scan_bytes = SCAN_BYTES + SCAN_BYTES_A_BLOCK * order->block_count;
    uint64_t copy_bytes = mp_copy_cost_bytes(freeze->status, is_dying(freeze));
    mp_uncopied_find(&freeze->uncopied, freeze->tid, order->shim_memory);
    freeze->why_no_copy = mp_obstacle_to_copy(freeze->tid, &freeze->uncopied);

    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&one_at_a_time);
    struct mp_headroom headroom = mp_headroom_read(freeze->cgroups);
    uint64_t promised = promised_bytes;
    headroom.bytes -= MIN(headroom.bytes, promised);
    if (!freeze->why_no_copy)
        freeze->why_no_copy = mp_obstacle_in_memory(freeze->status, headroom, scan_bytes + copy_bytes);
    promise(freeze, scan_bytes + (freeze->why_no_copy ? 0 : copy_bytes));
    return mp_obstacle_to_scan(headroom, scan_bytes);
}

static bool may_run_errand(const struct freeze *freeze, const struct mp_tracee *tracee, const char *status)
{
    uint64_t checked = freeze->guide.checked_filter_count;
    return (checked && checked == mp_tasks_number(status, "\nSeccomp_filters:", 10)) ||
           mp_may_run_errand(status, mp_tracer_read_flag(tracee->tid, freeze->guide.is_sandboxed));
}

/* Returns why there is no copy, or NULL. */
static char *make_copy(struct freeze *freeze, struct mp_tracee *tracee)
{
    const struct mp_freeze_order *order = freeze->order;
    g_autofree char *status = mp_tasks_read(order->target.pid, tracee->tid, "status");
    if (!may_run_errand(freeze, tracee, status))
        return g_strdup("it has a seccomp filter of its own, which might kill it for making a copy");
    bool may_orphan =
        !is_dying(freeze) && !order->has_recorded_parent && mp_has_system_init(order->target.pid);
    freeze->errand = (struct mp_errand){.kind = may_orphan ? MP_ERRAND_ORPHAN : MP_ERRAND_COPY,
                                        .descriptor_limit = (int32_t)mp_tasks_number(status, "\nFDSize:", 10),
                                        .may_prctl = !mp_seccomp_kills(SYS_prctl),
                                        .may_close_range = !mp_seccomp_kills(SYS_close_range)};
    if (!mp_tracer_run_errand(&freeze->pause.tracer, tracee, &freeze->errand, &freeze->frozen.copy_pid))
        freeze->errand.child = 0;
    if (freeze->errand.child < 0)
        return mp_obstacle_of_clone(order->target.pid, -freeze->errand.child);
    return freeze->frozen.copy_pid ? NULL : g_strdup("it ended, or its copy was killed");
}

/* A child that has ended stays a zombie until a thread of its parent waits for it. */
static void reap_copy(struct freeze *freeze)
{
    struct mp_pause pause;
    if (!mp_pause_target_has(&freeze->order->target, living_thread(freeze->order->target.pid)))
        return;
    if (mp_pause_begin(&pause, &freeze->order->target, &freeze->guide, MP_PAUSE_FOR_SNAPSHOT) == 0) {
        struct mp_tracee *tracee = mp_pause_choose_thread(&pause, 0);
        g_autofree char *status = mp_tasks_read(freeze->order->target.pid, tracee->tid, "status");
        freeze->errand.kind = MP_ERRAND_REAP;
        if (may_run_errand(freeze, tracee, status))
            mp_tracer_run_errand(&pause.tracer, tracee, &freeze->errand, &(pid_t){0});
    }
    mp_pause_end(&pause);
}

static void describe_state(struct freeze *freeze)
{
    const struct mp_freeze_guide *guide = &freeze->guide;
    struct mp_exit_state *state = &freeze->frozen.state;
    *state = freeze->order->asker ? *freeze->order->asker : guide->state;
    if (freeze->order->asker)
        return;
    mp_tracer_read(freeze->tid, guide->environment, &state->environment, sizeof state->environment);
    state->mappings_missed = mp_tracer_read_flag(freeze->tid, guide->mappings_missed);
    if (!mp_tracer_read_flag(freeze->tid, guide->has_fibers))
        state->fiber_return = 0;
}

/* Returns the tid of the thread that asked, or 0. */
static pid_t describe_threads(struct freeze *freeze)
{
    const struct mp_freeze_order *order = freeze->order;
    const GPtrArray *tracees = freeze->pause.tracer.tracees;
    pid_t asker = 0;
    freeze->frozen.threads = g_array_sized_new(false, false, sizeof(struct mp_stopped_thread), tracees->len);
    for (guint i = 0; i < tracees->len; i++) {
        const struct mp_tracee *tracee = tracees->pdata[i];
        if (tracee->state != MP_TRACEE_STOPPED)
            continue;
        struct mp_stopped_thread thread = {.tid = order->target.pid == order->own_pid
                                                      ? tracee->tid
                                                      : mp_tasks_own_tid(order->target.pid, tracee->tid),
                                           .is_stopped = true,
                                           .registers = tracee->found};
        mp_threads_read_vectors(tracee->tid, &thread);
        if (order->asker && thread.tid == order->asker->tid)
            asker = tracee->tid;
        else
            g_array_append_val(freeze->frozen.threads, thread);
    }
    return asker;
}

/* To the scan, it is a thread like the others, stopped where the signal found it. */
static void describe_dying_thread(struct freeze *freeze)
{
    struct mp_frozen_process *frozen = &freeze->frozen;
    struct mp_stopped_thread thread = {.tid = frozen->state.tid};
    struct mp_remote remote;
    mp_remote_open(&remote, frozen->pid);
    mp_threads_read_signal_context(&remote, freeze->order->signal_context, SYS_read, &thread);
    mp_remote_close(&remote);
    g_array_append_val(frozen->threads, thread);
    frozen->state.tid = 0;
    frozen->state.thread_pointer = 0;
}

/* The release may come first, and the scan reads the figure right after it. */
static void end_pause_time(struct freeze *freeze)
{
    atomic_compare_exchange_strong(freeze->order->pause_ns, &(uint64_t){0},
                                   mp_monotonic_ns() - freeze->pause.start_ns);
}

static void release(void *context)
{
    struct freeze *freeze = context;
    end_pause_time(freeze);
    sem_post(&freeze->released);
}

/* The process may grow meanwhile, and so may its neighbours. The copy then has to go. */
static void await_release(struct freeze *freeze)
{
    pid_t copy = freeze->frozen.copy_pid;
    for (uint64_t last_bytes = 0;;) {
        uint64_t until_ns = mp_monotonic_ns() + WATCH_INTERVAL_NS;
        struct timespec until = {(time_t)(until_ns / 1000000000), (long)(until_ns % 1000000000)};
        if (sem_clockwait(&freeze->released, CLOCK_MONOTONIC, &until) == 0)
            return;
        /* The parent of a killed process learns of it only after its tracer. */
        while (waitpid(-1, NULL, WNOHANG | __WALL | __WNOTHREAD) > 0) {
        }
        uint64_t left_bytes =
            copy && !is_dying(freeze) ? mp_headroom_read(freeze->cgroups).bytes : UINT64_MAX;
        uint64_t fall_bytes = last_bytes - MIN(last_bytes, left_bytes);
        if (left_bytes < MP_RESERVE_BYTES + 2 * fall_bytes) {
            mp_tracer_end_copy(copy);
            copy = 0;
        }
        last_bytes = left_bytes;
    }
}

/* Should memory run out all the same, the kernel kills the copy first. */
static void offer_copy_to_oom_killer(pid_t copy)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/oom_score_adj", copy);
    g_file_set_contents_full(path, "1000", -1, G_FILE_SET_CONTENTS_NONE, 0, NULL);
}

/* The program is not made to call that function while it runs, but its copy can be once it is scanned. */
static void end_copy(struct freeze *freeze, pid_t copy)
{
    struct mp_freeze_guide told = {0};
    uint64_t address = freeze->order->guide;
    if (!is_dying(freeze) &&
        mp_tracer_write(copy, address + offsetof(struct mp_freeze_guide, wants_suppressions), &(bool){true},
                        sizeof(bool))) {
        if (!mp_tracer_run_copy(copy))
            return;
        mp_tracer_read(copy, address, &told, sizeof told);
    }
    size_t size_bytes = MIN(told.suppression_bytes, (uint64_t)MP_MAX_SUPPRESSION_BYTES);
    g_autofree char *text = g_malloc0(size_bytes + 1);
    if (size_bytes && mp_tracer_read(copy, told.suppressions, text, size_bytes))
        *freeze->order->suppressions = g_steal_pointer(&text);
    mp_tracer_end_copy(copy);
}

static void hand_over(struct freeze *freeze)
{
    if (is_dying(freeze))
        describe_dying_thread(freeze);
    freeze->order->frozen(freeze->order->target.context, &freeze->frozen);
    freeze->frozen.threads = freeze->frozen.kernel_words = freeze->frozen.uncopied_words = NULL;
}

static char *refuse_without_copy(const struct freeze *freeze)
{
    return g_strconcat(freeze->why_no_copy, "; --long-stop would stop it for the whole scan instead", NULL);
}

/* The mappings were looked at before the stop, since that takes a while. */
static void catch_up_with_advice(struct freeze *freeze)
{
    struct mp_freeze_guide now;
    if (freeze->why_no_copy || !mp_tracer_read(freeze->tid, freeze->order->guide, &now, sizeof now) ||
        now.fork_advice_count == freeze->guide.fork_advice_count)
        return;
    mp_uncopied_clear(&freeze->uncopied);
    mp_uncopied_find(&freeze->uncopied, freeze->tid, freeze->order->shim_memory);
    freeze->why_no_copy = mp_obstacle_to_copy(freeze->tid, &freeze->uncopied);
}

/* Returns why the stopped process cannot be scanned, or NULL. */
static char *capture(struct freeze *freeze)
{
    struct mp_frozen_process *frozen = &freeze->frozen;
    describe_state(freeze);
    catch_up_with_advice(freeze);
    struct mp_tracee *tracee = mp_pause_choose_thread(&freeze->pause, describe_threads(freeze));
    if (!freeze->why_no_copy)
        freeze->why_no_copy = make_copy(freeze, tracee);
    if (tracee->state != MP_TRACEE_STOPPED)
        return mp_obstacle_to_stop(freeze->status, tracee->state == MP_TRACEE_GONE ? ESRCH : ETIMEDOUT);
    if (!frozen->copy_pid)
        return may_stand_still(freeze) ? NULL : refuse_without_copy(freeze);
    frozen->uncopied_words = mp_uncopied_read(&freeze->uncopied, frozen->pid);
    if (!frozen->kernel_words)
        frozen->kernel_words = mp_kernel_roots_read(freeze->tid);
    return NULL;
}

static char *stop_and_capture(struct freeze *freeze)
{
    if (!freeze->why_no_copy && mp_tasks_number(freeze->status, "\nFDSize:", 10) > FEW_DESCRIPTORS)
        freeze->frozen.kernel_words = mp_kernel_roots_read(freeze->tid);
    int failure = mp_pause_begin(&freeze->pause, &freeze->order->target, &freeze->guide,
                                 is_dying(freeze) ? MP_PAUSE_BEFORE_DEATH : MP_PAUSE_FOR_SNAPSHOT);
    if (failure)
        return mp_obstacle_to_stop(freeze->status, failure);
    freeze->tid = mp_pause_choose_thread(&freeze->pause, 0)->tid;
    return capture(freeze);
}

static char *freeze_by_tracing(struct freeze *freeze)
{
    char *refusal = stop_and_capture(freeze);
    pid_t copy = freeze->frozen.copy_pid;
    if (!refusal)
        hand_over(freeze);
    if (!refusal && !copy)
        await_release(freeze);
    mp_pause_end(&freeze->pause);
    end_pause_time(freeze);
    if (!refusal)
        freeze->order->resumed(freeze->order->target.context);
    if (!refusal && copy) {
        offer_copy_to_oom_killer(copy);
        await_release(freeze);
    }
    if (copy)
        end_copy(freeze, copy);
    if (freeze->errand.child > 0 && !is_dying(freeze))
        reap_copy(freeze);
    return refusal;
}

/* A dying process that cannot be traced is treated like one that exits. */
static void freeze_by_parking(struct freeze *freeze)
{
    const struct mp_freeze_order *order = freeze->order;
    freeze->pause.start_ns = mp_monotonic_ns();
    *order->pause_ns = 0;
    mp_frozen_process_clear(&freeze->frozen);
    freeze->frozen.state = *order->asker;
    freeze->frozen.threads = mp_threads_stop(order->target.pid, order->own_pid, order->asker);
    hand_over(freeze);
    await_release(freeze);
    order->resumed(order->target.context);
}

static char *freeze_if_harmless(struct freeze *freeze)
{
    const struct mp_freeze_order *order = freeze->order;
    if (!mp_pause_target_has(&order->target, freeze->tid) ||
        !mp_tracer_read(freeze->tid, order->guide, &freeze->guide, sizeof freeze->guide))
        return mp_obstacle_to_read(freeze->tid);
    char *refusal = plan(freeze);
    if (refusal)
        return refusal;
    if (mp_seccomp_kills(SYS_ptrace))
        refusal = mp_obstacle_to_stop(freeze->status, EPERM);
    else if (freeze->why_no_copy && !may_stand_still(freeze))
        refusal = refuse_without_copy(freeze);
    else
        refusal = freeze_by_tracing(freeze);
    if (refusal && is_dying(freeze) && mp_pause_target_has(&order->target, freeze->tid)) {
        freeze_by_parking(freeze);
        g_clear_pointer(&refusal, g_free);
    }
    return refusal;
}

char *mp_freeze(const struct mp_freeze_order *order)
{
    struct freeze freeze = {.order = order, .tid = living_thread(order->target.pid)};
    freeze.frozen = (struct mp_frozen_process){
        .pid = order->target.pid, .own_pid = order->own_pid, .release = release, .context = &freeze};
    freeze.status = mp_tasks_read(order->target.pid, freeze.tid, "status");
    freeze.cgroups = mp_headroom_find_cgroups(freeze.tid);
    sem_init(&freeze.released, false, 0);
    char *refusal = freeze_if_harmless(&freeze);
    promise(&freeze, 0);
    sem_destroy(&freeze.released);
    mp_uncopied_clear(&freeze.uncopied);
    mp_frozen_process_clear(&freeze.frozen);
    g_strfreev(freeze.cgroups);
    g_free(freeze.why_no_copy);
    g_free(freeze.status);
    return refusal;
}
