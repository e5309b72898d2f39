#include "wire/session.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "wire/arena.h"
#include "wire/launch.h"
#include "wire/mailbox.h"
#include "wire/text.h"

enum { DETACH_WAIT_MS = 60000 };

struct mp_session {
    int connection;
    struct mp_control *control;
    int unanswered; /* requests whose answers are still to come */
    char name[MP_SESSION_NAME_BYTES], output[PATH_MAX];
};

/* Takes over the connection. */
static struct mp_session *enter(int connection, const char *name, char message[MP_MESSAGE_BYTES])
{
    struct mp_welcome welcome;
    int descriptors[MP_SHARED_DESCRIPTORS];
    struct mp_control *control = NULL;
    mp_handshake_greet(connection, name, MP_ROLE_COMMAND);
    if (mp_handshake_await_welcome(connection, name, &welcome, descriptors)) {
        control = mp_shared_map(descriptors[MP_CONTROL_DESCRIPTOR], sizeof *control, PROT_READ | PROT_WRITE);
        MP_JOIN(welcome.failure, "out of memory");
        mp_close_descriptors(descriptors, MP_SHARED_DESCRIPTORS);
    }
    struct mp_session *session = control ? malloc(sizeof *session) : NULL;
    if (!session) {
        memcpy(message, welcome.failure, MP_MESSAGE_BYTES);
        close(connection);
        return NULL;
    }
    *session = (struct mp_session){.connection = connection, .control = control};
    /* Copied before the program, which may be less privileged than we are, can change them. */
    MP_JOIN(session->name, control->name);
    MP_JOIN(session->output, control->output);
    return session;
}

struct mp_session *mp_session_start(const char *shim_path, const char *program, pid_t pid,
                                    char message[MP_MESSAGE_BYTES])
{
    int connection = mp_launch(shim_path, program, pid, message);
    struct mp_session *session = connection < 0 ? NULL : enter(connection, NULL, message);
    if (session)
        session->control->is_observed = true;
    return session;
}

static int connect_under_other_roots(const char *name, uid_t owner)
{
    int connection = -1;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && connection < 0 && (entry = readdir(processes));) {
        char root[32];
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            connection = mp_handshake_connect(name, MP_JOIN(root, "/proc/", entry->d_name, "/root"), owner);
    }
    if (processes)
        closedir(processes);
    return connection;
}

struct mp_session *mp_session_join(const char *name, uid_t owner)
{
    int connection = mp_handshake_connect(name, NULL, owner);
    if (connection < 0)
        connection = mp_handshake_connect(name, "", owner);
    if (connection < 0)
        connection = connect_under_other_roots(name, owner);
    char message[MP_MESSAGE_BYTES];
    struct mp_session *session = connection < 0 ? NULL : enter(connection, name, message);
    if (!session)
        errno = connection < 0 ? ECONNREFUSED : ETIMEDOUT;
    return session;
}

void mp_session_leave(struct mp_session *session)
{
    mp_shared_unmap(session->control, sizeof *session->control);
    close(session->connection);
    free(session);
}

int mp_session_descriptor(const struct mp_session *session)
{
    return session->connection;
}

const char *mp_session_name(const struct mp_session *session)
{
    return session->name;
}

const char *mp_session_output(const struct mp_session *session)
{
    return session->output;
}

const char *mp_session_failure(const struct mp_session *session)
{
    return mp_collector_failure(session->control);
}

static bool receive(struct mp_session *session, struct mp_mailbox_request *answer)
{
    struct mp_wait wait = {.patience = MP_WHILE_ALIVE};
    struct pollfd readable = {.fd = session->connection, .events = POLLIN};
    for (bool is_over = false; !is_over;) {
        /* The last answer may come just before the collector's end. */
        is_over = mp_wait_is_over(&wait, session->control);
        if (poll(&readable, 1, is_over ? 0 : MP_WAIT_SLICE_US / 1000) <= 0)
            continue;
        ssize_t length = recv(session->connection, answer, sizeof *answer, MSG_DONTWAIT);
        /* That is said once, ahead of any answer, if the collector has ended with a request unread. */
        if (length < 0 && errno == ECONNRESET)
            length = recv(session->connection, answer, sizeof *answer, MSG_DONTWAIT);
        return length >= (ssize_t)sizeof answer->body;
    }
    return false;
}

bool mp_session_ask(struct mp_session *session, struct mp_request_body *body, const char *text, char *answer)
{
    struct mp_mailbox_request message = {.body = *body};
    MP_JOIN(message.text, text ? text : "");
    if (send(session->connection, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return false;
    for (session->unanswered++; session->unanswered; session->unanswered--)
        if (!receive(session, &message))
            return false;
    *body = message.body;
    if (answer)
        mp_join(answer, sizeof message.text, (const char *const[]){message.text, NULL});
    return !body->refused;
}

bool mp_session_stop(struct mp_session *session, char *trouble)
{
    struct mp_mailbox_request message = {.body.kind = MP_REQUEST_STOP};
    send(session->connection, &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
    *trouble = '\0';
    for (struct pollfd readable = {.fd = session->connection, .events = POLLIN};;) {
        /* The detach comes after the end of the recording. */
        if (session->control->state != MP_SESSION_RUNNING)
            poll(&readable, 1, DETACH_WAIT_MS);
        bool was_running = session->control->state == MP_SESSION_RUNNING;
        if (!receive(session, &message)) {
            if (!was_running || session->control->state == MP_SESSION_RUNNING)
                return session->control->state == MP_SESSION_FINISHED;
        } else if (message.body.kind == MP_REQUEST_STOP) {
            mp_join(trouble, sizeof message.text, (const char *const[]){message.text, NULL});
            return true;
        } else if (message.body.kind == MP_REQUEST_SYNC && message.text[0]) {
            MP_JOIN(session->output, message.text);
        }
    }
}

bool mp_session_sync(struct mp_session *session)
{
    struct mp_mailbox_request answer = {.body.kind = MP_REQUEST_SYNC};
    bool is_done = mp_session_ask(session, &answer.body, NULL, answer.text);
    /* A collector that finished before we asked has left its answer. */
    if (!is_done && session->control->state == MP_SESSION_FINISHED)
        receive(session, &answer);
    if (answer.body.kind == MP_REQUEST_SYNC && answer.text[0])
        MP_JOIN(session->output, answer.text);
    return is_done || session->control->state == MP_SESSION_FINISHED;
}
