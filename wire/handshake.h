/*
 * The way into a session. A process that has just been exec'd, or a command, connects to the collector's
 * socket, shows the session's name, and is handed descriptors of shared memory. Nothing here uses the heap,
 * or is a cancellation point.
 *
 * A name is ID.UID.SECRET. The id names the sockets, and so is public. The uid is the collector's, so that
 * the secret goes to no impostor. The secret is only in the environment of recorded processes and in the
 * capture.
 */
#ifndef MP_WIRE_HANDSHAKE_H
#define MP_WIRE_HANDSHAKE_H

#include <sys/socket.h>
#include <sys/un.h>

#include "wire/control.h"

#define MP_SOCKET_FOLDER "/dev/shm"
#define MP_SOCKET_PREFIX "memprof-"

/* The collector finds its first connection here. */
enum { MP_LAUNCH_DESCRIPTOR = 3 };

enum mp_role { MP_ROLE_PROCESS, MP_ROLE_COMMAND };

struct mp_greeting {
    uint64_t version;
    uint32_t role;
    char name[MP_SESSION_NAME_BYTES];
};

/* A command gets only the first. Whoever has the presence page mapped keeps the session from ending. */
enum { MP_CONTROL_DESCRIPTOR, MP_ARENA_DESCRIPTOR, MP_PRESENCE_DESCRIPTOR, MP_SHARED_DESCRIPTORS };

struct mp_welcome {
    char failure[MP_MESSAGE_BYTES]; /* empty, or why no descriptors come with it */
    uint64_t arena_bytes;
    bool is_sandboxed;  /* its seccomp filter may kill for calls that the program does not make itself */
    bool lacks_mincore; /* it kills for that, as systemd's usual one does */
};

/*
 * The collector listens twice: at an abstract address, which is out of reach from another network namespace,
 * and at a path, which is from under another root. `root` is NULL for the first. Returns the length.
 */
socklen_t mp_handshake_address(struct sockaddr_un *address, const char *name, const char *root);

/* A connection to one of them, or -1. `trusted` is one more user that the collector may turn out to be. */
int mp_handshake_connect(const char *name, const char *root, uid_t trusted);

/* `name` is NULL on the connection from mp_launch, where the collector has more time to answer. */
void mp_handshake_greet(int connection, const char *name, enum mp_role role);

/* Fills `descriptors`, whose unused ones are -1. On failure the welcome says why. */
bool mp_handshake_await_welcome(int connection, const char *name, struct mp_welcome *welcome,
                                int descriptors[MP_SHARED_DESCRIPTORS]);

/* Closes those of `count` descriptors that are not -1. */
void mp_close_descriptors(const int *descriptors, int count);

#endif
