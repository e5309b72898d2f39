#include "query/server/watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "query/text/error.h"

struct mp_watch {
    int socket_fd, done_fd;
    struct mp_capture *capture;
    GThread *thread;
};

static gpointer wait_for_hangup(gpointer data)
{
    struct mp_watch *watch = data;
    struct pollfd events[] = {{.fd = watch->socket_fd, .events = POLLRDHUP},
                              {.fd = watch->done_fd, .events = POLLIN}};
    while (poll(events, G_N_ELEMENTS(events), -1) < 0 && errno == EINTR)
        continue;
    if (events[0].revents)
        mp_capture_cancel(watch->capture);
    return NULL;
}

struct mp_watch *mp_watch_begin(int socket_fd, struct mp_capture *capture, GError **error)
{
    int done_fd = eventfd(0, EFD_CLOEXEC);
    if (done_fd < 0) {
        mp_fail(error, "cannot watch the connection: %s", g_strerror(errno));
        return NULL;
    }
    struct mp_watch *watch = g_new(struct mp_watch, 1);
    *watch = (struct mp_watch){.socket_fd = socket_fd, .done_fd = done_fd, .capture = capture};
    watch->thread = g_thread_new("watch", wait_for_hangup, watch);
    return watch;
}

void mp_watch_end(struct mp_watch *watch)
{
    eventfd_write(watch->done_fd, 1);
    g_thread_join(watch->thread);
    close(watch->done_fd);
    g_free(watch);
}
