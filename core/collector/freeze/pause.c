#include "core/collector/freeze/pause.h"

#include "core/collector/system/tasks.h"
#include "wire/clock.h"

enum {
    ATTEMPTS = 7,
    SCHEDULER_PATIENCE_NS = 500000000,
    FIRST_PATIENCE_NS = 20000000,
    STRAGGLER_PATIENCE_MS = 5000,
    DYING_PATIENCE_MS = 500
};

static void continue_call(void *context, struct mp_tracee *tracee)
{
    struct mp_pause *pause = context;
    pause->is_proved = pause->is_proved || mp_pause_target_has(pause->target, tracee->tid);
    if (pause->is_proved)
        mp_waits_continue(pause->waits, pause->tracer.guide, tracee);
}

/* A thread that only waits for a processor would stop no sooner in another attempt. */
static bool awaits_device(const struct mp_tracer *tracer)
{
    for (guint i = 0; i < tracer->tracees->len; i++) {
        const struct mp_tracee *tracee = tracer->tracees->pdata[i];
        g_autofree char *state =
            tracee->state == MP_TRACEE_STOPPING ? mp_tasks_read_state(tracer->pid, tracee->tid) : NULL;
        if (state && *state == 'D')
            return true;
    }
    return false;
}

static int try_to_stop(struct mp_pause *pause, enum mp_pause_purpose purpose, uint64_t patience_ns)
{
    if (purpose != MP_PAUSE_BEFORE_DEATH) {
        g_clear_pointer(&pause->waits, mp_waits_free);
        pause->waits = mp_waits_read(pause->tracer.pid);
        pause->tracer.note_stop = continue_call;
        pause->tracer.context = pause;
    }
    pause->target->lock->stopping_since_ns = pause->start_ns = mp_monotonic_ns();
    int failure;
    do
        failure = mp_tracer_stop(&pause->tracer, patience_ns);
    while (failure == ETIMEDOUT && !awaits_device(&pause->tracer) &&
           mp_monotonic_ns() - pause->start_ns < SCHEDULER_PATIENCE_NS);
    pause->target->lock->stopping_since_ns = 0;
    return failure;
}

int mp_pause_begin(struct mp_pause *pause, const struct mp_pause_target *target,
                   const struct mp_freeze_guide *guide, enum mp_pause_purpose purpose)
{
    *pause = (struct mp_pause){.target = target};
    g_mutex_lock(&target->lock->mutex);
    mp_tracer_init(&pause->tracer, target->pid, guide);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int failure = try_to_stop(pause, purpose, (uint64_t)FIRST_PATIENCE_NS << attempt);
        const struct mp_tracee *tracee = failure ? NULL : mp_pause_choose_thread(pause, 0);
        /* A thread that stopped late may have run another program first. */
        if (!failure)
            return tracee && mp_pause_target_has(target, tracee->tid) ? 0 : ESRCH;
        if (failure != ETIMEDOUT)
            return failure;
        /* The others need not stand still while one waits for a disk. */
        mp_tracer_resume(&pause->tracer);
        pause->is_proved = false;
        uint64_t patience_ms = purpose == MP_PAUSE_BEFORE_DEATH ? DYING_PATIENCE_MS : STRAGGLER_PATIENCE_MS;
        if (!mp_tracer_await(&pause->tracer, patience_ms * 1000000))
            break;
        mp_tracer_resume(&pause->tracer);
    }
    return ETIMEDOUT;
}

void mp_pause_end(struct mp_pause *pause)
{
    mp_tracer_resume(&pause->tracer);
    g_clear_pointer(&pause->waits, mp_waits_free);
    mp_tracer_clear(&pause->tracer);
    g_mutex_unlock(&pause->target->lock->mutex);
}

struct mp_tracee *mp_pause_choose_thread(const struct mp_pause *pause, pid_t wanted)
{
    struct mp_tracee *chosen = NULL;
    for (guint i = 0; i < pause->tracer.tracees->len; i++) {
        struct mp_tracee *tracee = pause->tracer.tracees->pdata[i];
        /* The kernel's own workers, such as those of io_uring, run no code of the process. */
        if (tracee->state == MP_TRACEE_STOPPED && mp_traced_sp(&tracee->registers) &&
            (!chosen || tracee->tid == wanted))
            chosen = tracee;
    }
    return chosen;
}

void mp_pause_watch(const struct mp_pause_lock *lock, pid_t pid)
{
    uint64_t since_ns = lock->stopping_since_ns;
    if (since_ns && mp_monotonic_ns() - since_ns > FIRST_PATIENCE_NS)
        mp_tracer_reap_ended(pid);
}
