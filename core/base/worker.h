/*
 * Threads. Start them while the process starts: later the program may have used up `ulimit -u`. GLib's named
 * threads and thread pools will not do, since they call prctl, for which a seccomp filter may kill.
 */
#ifndef MP_BASE_WORKER_H
#define MP_BASE_WORKER_H

#include <glib.h>

/* As g_thread_try_new, with an error that names the limit in the way. `name` is a literal of up to 15 bytes.
 */
GThread *mp_start_thread(const char *name, GThreadFunc function, void *data, GError **error);

/* Says why a "thread" or a "process" could not be started, from the errno `cause`. */
void mp_explain_failed_start(const char *what, int cause, GError **error);

/* A thread that does jobs one after another. Several parts may share one. */
struct mp_worker;

struct mp_worker *mp_worker_start(const char *name, GError **error);

/* Never waits. Any thread may call it. */
void mp_worker_push(struct mp_worker *worker, void (*function)(void *data), void *data);

#endif
