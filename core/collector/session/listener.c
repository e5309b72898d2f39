#include "core/collector/session/listener.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "core/base/seccomp.h"
#include "core/base/worker.h"
#include "core/collector/session/heartbeat.h"
#include "core/collector/session/shared_memory.h"
#include "core/collector/session/sockets.h"
#include "core/collector/system/tasks.h"
#include "wire/handshake.h"

enum {
    MAX_STRANGERS = 64, /* connections from other users that have not shown the session's name */
    NO_DESCRIPTORS_US = 10000,
    CROWDED_US = 200,
};

enum stage { LISTENING, AWAITING_GREETING, GREETED };

struct connection {
    int fd;
    enum stage stage;
    struct ucred peer;
    bool is_launchers;
    struct mp_known_arena *arena; /* NULL for a command */
    _Atomic int references;       /* the listener's, and one for each unanswered request */
};

struct mp_listener {
    struct mp_control *control;
    char name[MP_SESSION_NAME_BYTES]; /* our copy */
    int control_fd, epoll_fd;
    struct mp_members *_Atomic members;
    GAsyncQueue *requests;
    _Atomic int connection_count;
    GQueue strangers;
    struct connection *_Atomic launcher; /* if that is a command */
    _Atomic bool has_lost_launcher;
    struct mp_known_arena *_Atomic first_arena;
    char *own_filters;
};

static struct connection *watch(struct mp_listener *listener, struct connection settings)
{
    struct connection *connection = g_memdup2(&settings, sizeof settings);
    getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &connection->peer,
               &(socklen_t){sizeof connection->peer});
    connection->references = 1;
    listener->connection_count++;
    epoll_ctl(listener->epoll_fd, EPOLL_CTL_ADD, connection->fd,
              &(struct epoll_event){.events = EPOLLIN, .data.ptr = connection});
    return connection;
}

static void unref(struct connection *connection)
{
    if (--connection->references)
        return;
    close(connection->fd);
    g_free(connection);
}

static void drop(struct mp_listener *listener, struct connection *connection)
{
    epoll_ctl(listener->epoll_fd, EPOLL_CTL_DEL, connection->fd, NULL);
    listener->connection_count--;
    g_queue_remove(&listener->strangers, connection);
    if (connection == listener->launcher)
        listener->has_lost_launcher = true;
    if (connection->arena) {
        connection->arena->is_handed_over = true;
        mp_known_arena_unref(connection->arena);
    }
    unref(connection);
}

static void accept_connection(struct mp_listener *listener, int socket)
{
    /* When very many programs start at once, the later ones wait: reading symbols needs descriptors too. */
    if (listener->connection_count > getdtablesize() / 8 + MP_SOCKETS + 4) {
        g_usleep(CROWDED_US);
        return;
    }
    int fd = accept4(socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0) {
        g_usleep(errno == EMFILE || errno == ENFILE ? NO_DESCRIPTORS_US : 0);
        return;
    }
    struct connection *connection = watch(listener, (struct connection){fd, .stage = AWAITING_GREETING});
    if (connection->peer.uid != geteuid())
        g_queue_push_tail(&listener->strangers, connection);
    /* Anybody can connect, and must not use up our descriptors. */
    if ((int)listener->strangers.length > MIN(MAX_STRANGERS, getdtablesize() / 8))
        drop(listener, listener->strangers.head->data);
}

/* What /proc says of its seccomp filters, or NULL. */
static char *filters_of(pid_t pid)
{
    g_autofree char *status = mp_tasks_read(pid, pid, "status");
    const char *mode = status ? strstr(status, "\nSeccomp:") : NULL;
    const char *count = mode ? strstr(mode, "\nSeccomp_filters:") : NULL;
    const char *last = count ? count : mode;
    return mode ? g_strndup(mode, (size_t)(strchrnul(last + 1, '\n') - mode)) : NULL;
}

/* We can try only the filters that we have inherited. */
static bool is_sandboxed(const struct mp_listener *listener, pid_t pid)
{
    g_autofree char *filters = filters_of(pid);
    return mp_seccomp_kills(SYS_prctl) || (filters && g_strcmp0(filters, listener->own_filters) != 0);
}

static bool send_welcome(int fd, struct mp_welcome *welcome, const int *descriptors, size_t count)
{
    alignas(struct cmsghdr) char rights[CMSG_SPACE(MP_SHARED_DESCRIPTORS * sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){welcome, sizeof *welcome},
                             .msg_iovlen = 1,
                             .msg_control = rights,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), descriptors, count * sizeof(int));
    return sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

static bool welcome_process(struct mp_listener *listener, struct connection *connection)
{
    struct mp_welcome welcome = {.is_sandboxed = is_sandboxed(listener, connection->peer.pid),
                                 .lacks_mincore = mp_seccomp_kills(SYS_mincore)};
    g_autoptr(GError) error = NULL;
    int arena_fd;
    struct mp_known_arena *arena = connection->arena =
        mp_shared_arena_new(connection->peer.pid, &arena_fd, &error);
    int descriptors[] = {listener->control_fd, arena_fd, arena ? arena->presence_fd : -1};
    /* Reading symbols needs descriptors too. */
    bool keeps_presence = arena && arena->presence_fd < getdtablesize() / 2;
    if (arena) {
        arena->presence_fd = keeps_presence ? arena->presence_fd : MP_PRESENCE_UNKNOWN;
        if (!listener->first_arena)
            listener->first_arena = mp_known_arena_ref(arena);
        mp_members_add_arena(listener->members, arena);
        welcome.arena_bytes = arena->view.size_bytes;
    } else {
        g_strlcpy(welcome.failure, error->message, sizeof welcome.failure);
    }
    bool is_sent = send_welcome(connection->fd, &welcome, descriptors, arena ? MP_SHARED_DESCRIPTORS : 0);
    mp_close_descriptors(&descriptors[MP_ARENA_DESCRIPTOR], keeps_presence ? 1 : 2);
    if (!is_sent)
        listener->control->missed_processes++;
    return is_sent && arena;
}

/* It takes equally long wherever they differ. */
static bool is_same_name(const char *a, const char *b)
{
    unsigned char difference = 0;
    for (size_t i = 0; i < MP_SESSION_NAME_BYTES; i++)
        difference |= (unsigned char)(a[i] ^ b[i]);
    return difference == 0;
}

static bool read_greeting(struct mp_listener *listener, struct connection *connection)
{
    struct mp_greeting greeting;
    if (recv(connection->fd, &greeting, sizeof greeting, MSG_DONTWAIT) != sizeof greeting ||
        greeting.version != MP_WIRE_VERSION ||
        !(connection->is_launchers || is_same_name(greeting.name, listener->name)))
        return false;
    connection->stage = GREETED;
    g_queue_remove(&listener->strangers, connection);
    if (greeting.role == MP_ROLE_PROCESS)
        return welcome_process(listener, connection);
    if (connection->is_launchers && !listener->launcher) {
        connection->references++;
        listener->launcher = connection;
    }
    struct mp_welcome welcome;
    memset(&welcome, 0, sizeof welcome);
    return send_welcome(connection->fd, &welcome, &listener->control_fd, 1);
}

static void deliver(void *channel, const struct mp_request_body *body, const void *text, size_t text_bytes)
{
    struct connection *connection = channel;
    struct iovec parts[] = {{(void *)body, sizeof *body}, {(void *)text, text_bytes}};
    sendmsg(connection->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL | MSG_DONTWAIT);
    unref(connection);
}

static bool read_request(struct mp_listener *listener, struct connection *connection)
{
    struct mp_mailbox_request message;
    if (recv(connection->fd, &message, sizeof message, MSG_DONTWAIT) != sizeof message)
        return false;
    connection->references++;
    /* A process asks this way for what it must be able to trust. */
    pid_t pid = message.body.kind == MP_REQUEST_FUNCTIONS ? connection->peer.pid : 0;
    g_async_queue_push(listener->requests, mp_request_new(&message, 0, pid, deliver, connection));
    mp_collector_wake(listener->control);
    return true;
}

G_NORETURN static void *serve(void *data)
{
    struct mp_listener *listener = data;
    for (struct mp_heartbeat heartbeat = {0};; mp_heartbeat_beat(&heartbeat, &listener->control->signs)) {
        /* One at a time, since accepting a connection may drop another. */
        struct epoll_event event;
        if (epoll_wait(listener->epoll_fd, &event, 1, MP_HEARTBEAT_MS) != 1)
            continue;
        struct connection *connection = event.data.ptr;
        if (connection->stage == LISTENING)
            accept_connection(listener, connection->fd);
        else if (!(connection->stage == GREETED ? read_request : read_greeting)(listener, connection))
            drop(listener, connection);
    }
}

struct mp_listener *mp_listener_new(struct mp_control *control, int control_fd, GError **error)
{
    struct mp_listener *listener = g_new(struct mp_listener, 1);
    *listener = (struct mp_listener){.control = control,
                                     .control_fd = control_fd,
                                     .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                     .requests = g_async_queue_new(),
                                     .own_filters = filters_of(getpid())};
    memcpy(listener->name, control->name, sizeof listener->name);
    return mp_start_thread("memprof-listen", serve, listener, error) ? listener : NULL;
}

void mp_listener_open(struct mp_listener *listener, struct mp_members *members)
{
    listener->members = members;
    int sockets[MP_SOCKETS];
    mp_sockets_listen(listener->name, sockets);
    for (int i = 0; i < MP_SOCKETS; i++)
        if (sockets[i] >= 0)
            watch(listener, (struct connection){sockets[i], .stage = LISTENING});
    mp_listener_adopt(listener, MP_LAUNCH_DESCRIPTOR);
}

void mp_listener_adopt(struct mp_listener *listener, int connection)
{
    watch(listener, (struct connection){connection, AWAITING_GREETING, .is_launchers = true});
}

struct mp_known_arena *mp_listener_first_arena(const struct mp_listener *listener)
{
    return listener->first_arena;
}

bool mp_listener_has_lost_launcher(const struct mp_listener *listener)
{
    return listener->has_lost_launcher;
}

void mp_listener_tell_launcher(struct mp_listener *listener, enum mp_request_kind kind, const char *text)
{
    struct connection *launcher = listener->launcher;
    if (!launcher)
        return;
    launcher->references++;
    deliver(launcher, &(struct mp_request_body){.kind = kind}, text, strlen(text) + 1);
}

struct mp_request *mp_listener_take_request(struct mp_listener *listener)
{
    return g_async_queue_try_pop(listener->requests);
}
