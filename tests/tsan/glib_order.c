/*
 * GLib's locks and queues use futexes directly, so ThreadSanitizer cannot see the order that they give. The
 * linker sends the collector's calls of them through these, which tell it.
 */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define WRAP(result, name, ...) \
    result __real_##name(__VA_ARGS__); \
    result __wrap_##name(__VA_ARGS__)

WRAP(void, g_mutex_lock, GMutex *mutex)
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(gboolean, g_cond_wait_until, GCond *condition, GMutex *mutex, gint64 end_us)
{
    __tsan_release(mutex);
    gboolean signalled = __real_g_cond_wait_until(condition, mutex, end_us);
    __tsan_acquire(mutex);
    return signalled;
}

WRAP(void, g_cond_wait, GCond *condition, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_async_queue_push, GAsyncQueue *queue, void *item)
{
    __tsan_release(item);
    __real_g_async_queue_push(queue, item);
}

WRAP(void, g_async_queue_push_sorted, GAsyncQueue *queue, void *item, GCompareDataFunc compare, void *data)
{
    __tsan_release(item);
    __real_g_async_queue_push_sorted(queue, item, compare, data);
}

static void *acquire(void *item)
{
    if (item)
        __tsan_acquire(item);
    return item;
}

WRAP(void *, g_async_queue_pop, GAsyncQueue *queue)
{
    return acquire(__real_g_async_queue_pop(queue));
}

WRAP(void *, g_async_queue_try_pop, GAsyncQueue *queue)
{
    return acquire(__real_g_async_queue_try_pop(queue));
}

WRAP(void *, g_async_queue_timeout_pop, GAsyncQueue *queue, guint64 timeout_us)
{
    return acquire(__real_g_async_queue_timeout_pop(queue, timeout_us));
}
