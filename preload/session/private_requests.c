#include "preload/session/private_requests.h"

#include <poll.h>

#include "preload/session/process.h"
#include "wire/text.h"

static char session_name[MP_SESSION_NAME_BYTES];

void mp_private_requests_prepare(void)
{
    if (!session_name[0])
        MP_JOIN(session_name, mp_control->name);
}

int mp_private_requests_connect(void)
{
    if (mp_process_is_sandboxed)
        return MP_BY_MAILBOX;
    int connection = mp_handshake_connect(session_name, NULL, 0);
    if (connection < 0)
        connection = mp_handshake_connect(session_name, "", 0);
    struct mp_welcome welcome;
    int descriptors[MP_SHARED_DESCRIPTORS];
    if (connection < 0)
        return MP_BY_MAILBOX;
    mp_handshake_greet(connection, session_name, MP_ROLE_COMMAND);
    if (mp_handshake_await_welcome(connection, session_name, &welcome, descriptors)) {
        mp_close_descriptors(descriptors, MP_SHARED_DESCRIPTORS);
        return connection;
    }
    mp_close_descriptors(&connection, 1);
    return MP_BY_MAILBOX;
}

static bool ask_by_mailbox(struct mp_mailbox_request *message)
{
    struct mp_mailbox_request *request = mp_process_request(message->body.kind, message->text);
    if (!request)
        return false;
    request->body = message->body;
    bool is_granted = mp_mailbox_send(request);
    message->body = request->body;
    /* Most answers are empty, and reading the rest would make it resident. */
    uint32_t count = message->body.functions.text_bytes;
    memcpy(message->text, request->text, count < sizeof message->text ? count : sizeof message->text);
    mp_mailbox_end(request);
    return is_granted;
}

bool mp_private_requests_ask(int connection, struct mp_mailbox_request *message)
{
    if (connection == MP_BY_MAILBOX)
        return ask_by_mailbox(message);
    if (syscall(SYS_sendto, connection, message, sizeof *message, MSG_NOSIGNAL, NULL, 0) < 0)
        return false;
    struct pollfd answer = {.fd = connection, .events = POLLIN};
    for (struct mp_wait wait = {.patience = MP_WHILE_ALIVE};
         syscall(SYS_ppoll, &answer, 1, &(struct timespec){.tv_nsec = MP_WAIT_SLICE_US * 1000L}, NULL, 0) <=
         0;)
        if (!mp_collector_is_running(mp_control) || mp_wait_is_over(&wait, mp_control))
            return false;
    struct msghdr header = {.msg_iov = &(struct iovec){message, sizeof *message}, .msg_iovlen = 1};
    return syscall(SYS_recvmsg, connection, &header, 0) >= (long)sizeof message->body &&
           !message->body.refused;
}
