#include "core/collector/attach/visit.h"

#include "core/base/worker.h"
#include "core/collector/attach/refusals.h"
#include "core/collector/system/tasks.h"
#include "wire/clock.h"

enum { PATIENCE_MS = 5000, FIRST_REST_US = 500, LONGEST_REST_US = 20000, WATCH_INTERVAL_US = 20000 };

bool mp_visit_fail(struct mp_visit *visit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!visit->failure)
        visit->failure = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return false;
}

static void forget(struct mp_visit *visit)
{
    g_clear_pointer(&visit->points, mp_safe_points_free);
    g_clear_pointer(&visit->target, mp_target_close);
    visit->shim = NULL;
}

static void find_shim(struct mp_visit *visit)
{
    for (guint i = 0; i < visit->target->modules->len && !visit->shim; i++) {
        const struct mp_target_module *module = visit->target->modules->pdata[i];
        uint64_t address =
            strstr(module->first->path, "libmemprof") ? mp_target_symbol(module, MP_ATTACH_GUIDE).start : 0;
        if (address && mp_target_read(visit->target, address, &visit->guide, sizeof visit->guide) &&
            visit->guide.version == MP_WIRE_VERSION && visit->guide.state)
            visit->shim = module;
    }
    if (!visit->shim)
        return;
    /* Snapshots use these too, so that a long wait is not wrapped again at each pause. */
    visit->caller.guide.after_rest = visit->guide.after_rest;
    visit->caller.guide.after_wait = visit->guide.after_wait;
}

bool mp_visit_look(struct mp_visit *visit)
{
    forget(visit);
    visit->target = mp_target_open(visit->pid);
    if (!visit->target)
        visit->failure = mp_refusal_of_access(visit->pid, errno);
    else
        visit->failure = mp_refusal_of_program(visit->target);
    if (visit->failure)
        return false;
    if (!mp_caller_init(&visit->caller, visit->target, &visit->lock) ||
        !(visit->points = mp_safe_points_new(&visit->caller)))
        return mp_visit_fail(
            visit, "its C library is not laid out as memprof expects; start it under memprof run instead");
    find_shim(visit);
    return true;
}

struct visit_job {
    struct mp_visit visit;
    void (*work)(struct mp_visit *visit);
    GAsyncQueue *done;
};

static void *run_job(void *data)
{
    struct visit_job *job = data;
    if (mp_visit_look(&job->visit))
        job->work(&job->visit);
    forget(&job->visit);
    g_async_queue_push(job->done, job);
    return NULL;
}

char *mp_visit(pid_t pid, void (*work)(struct mp_visit *visit), void *data)
{
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    g_autoptr(GError) error = NULL;
    struct visit_job job = {{.pid = pid, .data = data}, work, done};
    GThread *thread = mp_start_thread("memprof-attach", run_job, &job, &error);
    if (!thread)
        return g_strdup(error->message);
    while (!g_async_queue_timeout_pop(done, WATCH_INTERVAL_US))
        mp_pause_watch(&job.visit.lock, pid);
    g_thread_join(thread);
    g_mutex_clear(&job.visit.lock.mutex);
    return job.visit.failure;
}

/* As for a snapshot that has yet to end. */
static bool is_traced_by_us(pid_t pid)
{
    g_autofree char *status = mp_tasks_read(pid, pid, "status");
    uint64_t tracer = mp_tasks_number(status, "\nTracerPid:", 10);
    return tracer && mp_tasks_is_own((pid_t)tracer);
}

bool mp_visit_in_pause(struct mp_visit *visit, const char *(*attempt)(struct mp_visit *visit))
{
    uint64_t deadline_ns = mp_monotonic_ns() + PATIENCE_MS * UINT64_C(1000000);
    visit->attempt_count = 0;
    for (gulong rest_us = FIRST_REST_US; !visit->failure;
         rest_us = MIN(rest_us + rest_us / 8, LONGEST_REST_US)) {
        int cause = mp_caller_pause(&visit->caller);
        const char *obstacle = cause ? "a snapshot of it does not end" : attempt(visit);
        mp_pause_end(&visit->caller.pause);
        visit->attempt_count++;
        if (cause && !(cause == EPERM && is_traced_by_us(visit->pid)))
            visit->failure = mp_refusal_of_access(visit->pid, cause);
        else if (!obstacle)
            break;
        else if (mp_monotonic_ns() > deadline_ns)
            mp_visit_fail(visit, "%s; try again later", obstacle);
        g_usleep(rest_us);
    }
    return !visit->failure;
}

bool mp_visit_call(struct mp_visit *visit, struct mp_call_order *order)
{
    return mp_caller_call(&visit->caller, order) ||
           mp_visit_fail(visit, "it ended, or one of its threads did not answer");
}

bool mp_visit_step(struct mp_visit *visit, enum mp_attach_step step, struct mp_call_order order)
{
    char failure[MP_MESSAGE_BYTES] = "";
    order.call = (struct mp_remote_call){.function = visit->guide.step, .arguments = {step}};
    if (!mp_visit_call(visit, &order) || order.call.result)
        return !visit->failure;
    MP_VISIT_READ(visit, failure, failure, sizeof failure - 1);
    return mp_visit_fail(visit, "%s", *failure ? failure : "it is out of memory");
}

struct mp_attach_progress mp_visit_progress(const struct mp_visit *visit)
{
    struct mp_attach_progress progress = {0};
    MP_VISIT_READ(visit, progress, &progress, sizeof progress);
    return progress;
}

GArray *mp_visit_detours(const struct mp_visit *visit)
{
    uint32_t count = mp_visit_progress(visit).detour_count;
    GArray *detours =
        g_array_set_size(g_array_new(false, true, sizeof(struct mp_detour)), MIN(count, MP_MAX_DETOURS));
    MP_VISIT_READ(visit, detours, detours->data, detours->len * sizeof(struct mp_detour));
    return detours;
}
