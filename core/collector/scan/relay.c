#include "core/collector/scan/relay.h"

#include <stdbool.h>
#include <sys/resource.h>

/* Our threads count against the program's `ulimit -u`. */
enum { MAX_THREADS = 16, IDLE_US = 20000 };

/* Under `ulimit -v`, scans wait their turn rather than use up the collector's addresses. */
enum { LIMIT_BYTES_A_THREAD = 256 << 20 };

struct due_step {
    mp_step *step;
    void *data;
};

struct mp_relay {
    struct mp_worker *spare;
    void (*wake)(void *context);
    void *context;
    unsigned most_threads;

    GMutex mutex;
    GCond has_changed, has_work;
    GQueue short_steps, long_steps;
    unsigned thread_count;           /* that are at the long steps, or on their way there */
    bool has_idle_thread, is_called; /* it is among those once it is called */
    bool is_draining;
};

struct mp_relay *mp_relay_new(struct mp_worker *spare, void (*wake)(void *context), void *context)
{
    struct rlimit addresses;
    getrlimit(RLIMIT_AS, &addresses);
    struct mp_relay relay = {spare, wake, context,
                             .most_threads =
                                 CLAMP(addresses.rlim_cur / LIMIT_BYTES_A_THREAD, 1, MAX_THREADS)};
    return g_memdup2(&relay, sizeof relay);
}

/* The mutex is held before and after. */
static bool run_next(struct mp_relay *relay, GQueue *steps)
{
    g_autofree struct due_step *due = g_queue_pop_head(steps);
    if (!due)
        return false;
    g_mutex_unlock(&relay->mutex);
    due->step(due->data);
    g_mutex_lock(&relay->mutex);
    return true;
}

/* The mutex is held before and after. */
static void run_long_steps(struct mp_relay *relay)
{
    while (run_next(relay, &relay->long_steps))
        ;
    relay->thread_count--;
    g_cond_signal(&relay->has_changed);
}

static void run_on_spare(void *data)
{
    struct mp_relay *relay = data;
    g_mutex_lock(&relay->mutex);
    run_long_steps(relay);
    g_mutex_unlock(&relay->mutex);
}

/* One thread stays for a while, since starting another takes longer than the scan of a short process. */
static bool await_work(struct mp_relay *relay)
{
    if (relay->has_idle_thread)
        return false;
    relay->has_idle_thread = true;
    int64_t until_us = g_get_monotonic_time() + IDLE_US;
    while (!relay->is_called && g_cond_wait_until(&relay->has_work, &relay->mutex, until_us))
        ;
    bool is_called = relay->is_called;
    relay->has_idle_thread = relay->is_called = false;
    return is_called;
}

static void *run_thread(void *data)
{
    struct mp_relay *relay = data;
    g_mutex_lock(&relay->mutex);
    do
        run_long_steps(relay);
    while (await_work(relay));
    g_mutex_unlock(&relay->mutex);
    return NULL;
}

static void push(GQueue *steps, mp_step *step, void *data)
{
    g_queue_push_tail(steps, g_memdup2(&(struct due_step){step, data}, sizeof(struct due_step)));
}

void mp_relay_to_main(struct mp_relay *relay, mp_step *step, void *data)
{
    g_mutex_lock(&relay->mutex);
    push(&relay->short_steps, step, data);
    g_cond_signal(&relay->has_changed);
    g_mutex_unlock(&relay->mutex);
    relay->wake(relay->context);
}

void mp_relay_to_worker(struct mp_relay *relay, mp_step *step, void *data)
{
    g_mutex_lock(&relay->mutex);
    bool needs_thread = !relay->is_draining && relay->thread_count < relay->most_threads;
    push(&relay->long_steps, step, data);
    relay->thread_count += needs_thread;
    bool calls_idle_thread = needs_thread && relay->has_idle_thread && !relay->is_called;
    relay->is_called |= calls_idle_thread;
    g_cond_signal(&relay->has_changed);
    g_mutex_unlock(&relay->mutex);
    if (calls_idle_thread)
        g_cond_signal(&relay->has_work);
    if (!needs_thread || calls_idle_thread)
        return;
    GThread *thread = mp_start_thread("memprof-scan", run_thread, relay, NULL);
    if (thread)
        g_thread_unref(thread);
    else
        mp_worker_push(relay->spare, run_on_spare, relay);
}

void mp_relay_poll(struct mp_relay *relay)
{
    g_mutex_lock(&relay->mutex);
    /* A step that repeats itself waits for the next poll. */
    for (guint count = relay->short_steps.length; count > 0; count--)
        run_next(relay, &relay->short_steps);
    g_mutex_unlock(&relay->mutex);
}

void mp_relay_drain(struct mp_relay *relay)
{
    g_mutex_lock(&relay->mutex);
    relay->is_draining = true;
    for (;;) {
        if (run_next(relay, &relay->short_steps) || run_next(relay, &relay->long_steps))
            continue;
        if (!relay->thread_count)
            break;
        g_cond_wait(&relay->has_changed, &relay->mutex);
    }
    relay->is_draining = false;
    g_mutex_unlock(&relay->mutex);
}
