#include "wire/handshake.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>

#include "wire/text.h"

enum { SLICE_MS = 50, JOIN_SLICES = 18, START_SLICES = 600 };

socklen_t mp_handshake_address(struct sockaddr_un *address, const char *name, const char *root)
{
    char id[MP_SESSION_NAME_BYTES];
    id[strspn(MP_JOIN(id, name), "0123456789abcdef")] = '\0';
    address->sun_family = AF_UNIX;
    MP_JOIN(address->sun_path, root ? root : "", root ? MP_SOCKET_FOLDER : "", "/", MP_SOCKET_PREFIX, id);
    size_t length = strlen(address->sun_path);
    if (!root)
        address->sun_path[0] = '\0';
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}

static uid_t uid_in(const char *name)
{
    uid_t uid = 0;
    const char *dot = strchr(name, '.');
    for (const char *digit = dot ? dot + 1 : ""; *digit >= '0' && *digit <= '9'; digit++)
        uid = uid * 10 + (uid_t)(*digit - '0');
    return uid;
}

int mp_handshake_connect(const char *name, const char *root, uid_t trusted)
{
    struct sockaddr_un address;
    socklen_t address_bytes = mp_handshake_address(&address, name, root);
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer;
    /* In a user namespace the collector's user has another number: the caller's own, or root's. */
    if (connection >= 0 && syscall(SYS_connect, connection, &address, address_bytes) == 0 &&
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) == 0 &&
        (peer.uid == uid_in(name) || peer.uid == trusted || peer.uid == 0))
        return connection;
    mp_close_descriptors(&connection, 1);
    return -1;
}

/* In slices, so that time in which we did not run either counts for little. */
static bool await_answer(int connection, int slices)
{
    struct pollfd answer = {.fd = connection, .events = POLLIN};
    while (slices-- > 0)
        if (syscall(SYS_ppoll, &answer, 1, &(struct timespec){.tv_nsec = SLICE_MS * 1000000L}, NULL, 0) > 0)
            return true;
    return false;
}

/* Returns NULL, or what went wrong. */
static const char *receive(int connection, struct mp_welcome *welcome, int *descriptors)
{
    alignas(struct cmsghdr) char rights[CMSG_SPACE(MP_SHARED_DESCRIPTORS * sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){welcome, sizeof *welcome},
                             .msg_iovlen = 1,
                             .msg_control = rights,
                             .msg_controllen = sizeof rights};
    long length = syscall(SYS_recvmsg, connection, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    /* A collector that cannot start says why and ends, with our greeting unread. */
    if (length < 0 && errno == ECONNRESET)
        length = syscall(SYS_recvmsg, connection, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    const struct cmsghdr *header = length > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(descriptors, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    if (length != sizeof *welcome)
        return "the collector ended without an answer; unless a seccomp filter killed it, running "
               "lib/memprof/collector shows why";
    return message.msg_flags & MSG_CTRUNC
               ? "too few file descriptors are left (ulimit -n) to reach the collector"
               : NULL;
}

void mp_handshake_greet(int connection, const char *name, enum mp_role role)
{
    struct mp_greeting greeting = {.version = MP_WIRE_VERSION, .role = role};
    MP_JOIN(greeting.name, name ? name : "");
    syscall(SYS_sendto, connection, &greeting, sizeof greeting, MSG_NOSIGNAL | MSG_DONTWAIT, NULL, 0);
}

bool mp_handshake_await_welcome(int connection, const char *name, struct mp_welcome *welcome,
                                int descriptors[MP_SHARED_DESCRIPTORS])
{
    memset(descriptors, -1, MP_SHARED_DESCRIPTORS * sizeof *descriptors);
    const char *failure = await_answer(connection, name ? JOIN_SLICES : START_SLICES)
                              ? receive(connection, welcome, descriptors)
                              : "the collector does not answer";
    if (failure)
        MP_JOIN(welcome->failure, failure);
    welcome->failure[sizeof welcome->failure - 1] = '\0';
    if (welcome->failure[0])
        mp_close_descriptors(descriptors, MP_SHARED_DESCRIPTORS);
    return !welcome->failure[0];
}

void mp_close_descriptors(const int *descriptors, int count)
{
    for (int i = 0; i < count; i++)
        if (descriptors[i] >= 0)
            syscall(SYS_close, descriptors[i]);
}
