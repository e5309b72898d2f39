#include "core/base/worker.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "core/base/seccomp.h"

enum { STACK_BYTES = 8 << 20 };

struct thread_start {
    const char *name; /* NULL if it cannot be given */
    GThreadFunc function;
    void *data;
};

struct worker_job {
    void (*function)(void *data);
    void *data;
};

struct mp_worker {
    GAsyncQueue *jobs;
};

/* Newer GLib asks each unnamed thread for its name, and the C library would answer with prctl. */
__attribute__((visibility("default"))) int pthread_getname_np(pthread_t thread, char *name, size_t room_bytes)
{
    (void)thread;
    g_strlcpy(name, "memprof", room_bytes);
    return 0;
}

static void *run_named(void *data)
{
    struct thread_start start = *(struct thread_start *)data;
    g_free(data);
    if (start.name)
        prctl(PR_SET_NAME, start.name);
    return start.function(start.data);
}

static void append_limit(GString *text, int resource, const char *option, rlim_t unit)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        g_string_append_printf(text, "ulimit %s (now %ju) or ", option, (uintmax_t)(limit.rlim_cur / unit));
}

void mp_explain_failed_start(const char *what, int cause, GError **error)
{
    g_autoptr(GString) reason =
        g_string_new(cause == EAGAIN ? "a limit is reached; raise " : g_strerror(cause));
    if (cause == EAGAIN) {
        append_limit(reason, RLIMIT_NPROC, "-u", 1);
        append_limit(reason, RLIMIT_AS, "-v", 1024);
        append_limit(reason, RLIMIT_DATA, "-d", 1024);
        g_string_append(reason, "the cgroup's pids.max");
    }
    g_set_error(error, G_THREAD_ERROR, G_THREAD_ERROR_AGAIN, "cannot start a %s: %s", what, reason->str);
}

/* The default is `ulimit -s`, which was chosen for the program. */
static void choose_stack_size(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

GThread *mp_start_thread(const char *name, GThreadFunc function, void *data, GError **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_stack_size);
    struct thread_start *start = g_new(struct thread_start, 1);
    *start = (struct thread_start){mp_seccomp_kills(SYS_prctl) ? NULL : name, function, data};
    GThread *thread = g_thread_try_new(NULL, run_named, start, NULL);
    if (!thread) {
        g_free(start);
        mp_explain_failed_start("thread", EAGAIN, error);
    }
    return thread;
}

static void *do_jobs(void *jobs)
{
    for (;;) {
        g_autofree struct worker_job *job = g_async_queue_pop(jobs);
        job->function(job->data);
    }
    return NULL;
}

struct mp_worker *mp_worker_start(const char *name, GError **error)
{
    struct mp_worker worker = {.jobs = g_async_queue_new()};
    if (mp_start_thread(name, do_jobs, worker.jobs, error))
        return g_memdup2(&worker, sizeof worker);
    g_async_queue_unref(worker.jobs);
    return NULL;
}

void mp_worker_push(struct mp_worker *worker, void (*function)(void *data), void *data)
{
    struct worker_job job = {function, data};
    g_async_queue_push(worker->jobs, g_memdup2(&job, sizeof job));
}
