#include "core/collector/freeze/calls.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

#include "core/base/seccomp.h"
#include "core/collector/freeze/sleep_clock.h"
#include "core/collector/system/tasks.h"
#include "wire/clock.h"

enum { NS_A_SECOND = 1000000000, NS_A_MS = 1000000 };

enum timeout_form {
    UNTIMED,
    IN_MILLISECONDS,
    IN_TIMESPEC,
    TO_RECEIVE, /* this and the next are the timeouts of the socket that is the first argument */
    TO_SEND,
};

enum data_form { NO_DATA, BUFFER_AND_SIZE, SIZE_ALONE, VECTORS, MESSAGE };

static const struct call_form {
    long number;
    enum timeout_form timeout;
    int timeout_argument;
    enum data_form data;
    int data_argument;
    int flags_argument; /* if not 0, the call waits for all its data only with MSG_WAITALL there */
} forms[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, IN_MILLISECONDS, .timeout_argument = 3},
#endif
    {SYS_epoll_pwait, IN_MILLISECONDS, .timeout_argument = 3},
    {SYS_epoll_pwait2, IN_TIMESPEC, .timeout_argument = 3},
    {SYS_rt_sigtimedwait, IN_TIMESPEC, .timeout_argument = 2},
    {SYS_semtimedop, IN_TIMESPEC, .timeout_argument = 3},
    {SYS_io_getevents, IN_TIMESPEC, .timeout_argument = 4},
    {SYS_read, TO_RECEIVE, .data = BUFFER_AND_SIZE, .data_argument = 1},
    {SYS_readv, .timeout = TO_RECEIVE},
    {SYS_recvmmsg, .timeout = TO_RECEIVE},
    {SYS_accept, .timeout = TO_RECEIVE},
    {SYS_accept4, .timeout = TO_RECEIVE},
    {SYS_recvfrom, TO_RECEIVE, .data = BUFFER_AND_SIZE, .data_argument = 1, .flags_argument = 3},
    {SYS_recvmsg, TO_RECEIVE, .data = MESSAGE, .data_argument = 1, .flags_argument = 2},
    {SYS_connect, .timeout = TO_SEND},
    {SYS_sendmmsg, .timeout = TO_SEND},
    {SYS_write, TO_SEND, .data = BUFFER_AND_SIZE, .data_argument = 1},
    {SYS_sendto, TO_SEND, .data = BUFFER_AND_SIZE, .data_argument = 1},
    {SYS_writev, TO_SEND, .data = VECTORS, .data_argument = 1},
    {SYS_sendmsg, TO_SEND, .data = MESSAGE, .data_argument = 1},
    {SYS_sendfile, TO_SEND, .data = SIZE_ALONE, .data_argument = 3},
    {SYS_getrandom, .data = BUFFER_AND_SIZE, .data_argument = 0},
};

struct mp_waits {
    pid_t pid;
    GHashTable *sleeps; /* struct mp_sleep by tid */
};

/* A call that is being made to go on. */
struct continuation {
    pid_t pid, tid;
    struct mp_system_call call; /* as it will be made */
    uint64_t address;           /* of `rest` in the process */
    struct mp_call_rest rest;
};

#define ADDRESS_OF(continuation, member) ((continuation)->address + offsetof(struct mp_call_rest, member))

static const struct call_form *form_of(int64_t number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        if (forms[i].number == number)
            return &forms[i];
    return NULL;
}

struct mp_waits *mp_waits_read(pid_t pid)
{
    struct mp_waits *waits = g_new0(struct mp_waits, 1);
    waits->pid = pid;
    waits->sleeps = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    g_autoptr(GHashTable) clocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        struct mp_sleep sleep;
        if (form_of(mp_tasks_read_call(pid, tid).number) && mp_sleep_read(pid, tid, clocks, &sleep))
            g_hash_table_insert(waits->sleeps, GINT_TO_POINTER(tid), g_memdup2(&sleep, sizeof sleep));
    }
    return waits;
}

void mp_waits_free(struct mp_waits *waits)
{
    g_hash_table_unref(waits->sleeps);
    g_free(waits);
}

static struct timespec time_left(struct timespec timeout, uint64_t waited_ns)
{
    timeout.tv_sec -= (time_t)(waited_ns / NS_A_SECOND);
    timeout.tv_nsec -= (long)(waited_ns % NS_A_SECOND);
    if (timeout.tv_nsec < 0)
        timeout = (struct timespec){timeout.tv_sec - 1, timeout.tv_nsec + NS_A_SECOND};
    return timeout.tv_sec < 0 ? (struct timespec){0} : timeout;
}

static bool read_socket_option(pid_t pid, int fd, int option, void *value, socklen_t size_bytes)
{
    int socket = mp_tasks_copy_descriptor(pid, fd);
    bool is_read = socket >= 0 && getsockopt(socket, SOL_SOCKET, option, value, &size_bytes) == 0;
    if (socket >= 0)
        close(socket);
    return is_read;
}

/* A socket's timeout is not the call's to choose, so the thread waits with ppoll before it calls again. */
static bool wait_for_socket(struct continuation *next, bool to_send, uint64_t waited_ns)
{
    struct mp_call_rest *rest = &next->rest;
    int fd = (int)next->call.arguments[0];
    struct timeval timeout;
    if (rest->done ||
        !read_socket_option(next->pid, fd, to_send ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout, sizeof timeout) ||
        !timerisset(&timeout))
        return false;
    TIMEVAL_TO_TIMESPEC(&timeout, &rest->timeout);
    rest->timeout = time_left(rest->timeout, waited_ns);
    rest->wait = (struct pollfd){.fd = fd, .events = to_send ? POLLOUT : POLLIN};
    rest->timed_out = next->call.number == SYS_connect ? -EINPROGRESS : -EAGAIN;
    next->call = (struct mp_system_call){.number = SYS_ppoll,
                                         .arguments = {ADDRESS_OF(next, wait), 1, ADDRESS_OF(next, timeout)}};
    return true;
}

/* This and the next are false if the call needs no change. */
static bool shorten_timeout(struct continuation *next, const struct call_form *form, uint64_t waited_ns)
{
    uint64_t *argument = &next->call.arguments[form->timeout_argument];
    if (form->timeout == IN_MILLISECONDS && (int)*argument > 0) {
        *argument = (uint32_t)*argument - MIN((uint32_t)*argument, waited_ns / NS_A_MS);
        next->rest.shortened_ns -= waited_ns % NS_A_MS;
        return true;
    }
    if (form->timeout == IN_TIMESPEC &&
        mp_tracer_read(next->tid, *argument, &next->rest.timeout, sizeof next->rest.timeout)) {
        next->rest.timeout = time_left(next->rest.timeout, waited_ns);
        *argument = ADDRESS_OF(next, timeout);
        return true;
    }
    return form->timeout >= TO_RECEIVE && wait_for_socket(next, form->timeout == TO_SEND, waited_ns);
}

/* What is left of the vector that was cut goes first, and then the program's own later ones. */
static bool skip_in_vectors(struct continuation *next, struct msghdr *list)
{
    struct mp_call_rest *rest = &next->rest;
    g_autofree struct iovec *vectors = g_new(struct iovec, UIO_MAXIOV);
    size_t count = list->msg_iovlen, cut = 0;
    if (count > UIO_MAXIOV ||
        !mp_tracer_read(next->tid, (uintptr_t)list->msg_iov, vectors, count * sizeof *vectors))
        return false;
    uint64_t done = rest->done;
    while (cut < count && vectors[cut].iov_len <= done)
        done -= vectors[cut++].iov_len;
    if (cut == count)
        return false;
    rest->first_vector =
        (struct iovec){(void *)((uintptr_t)vectors[cut].iov_base + done), vectors[cut].iov_len - done};
    rest->first_bytes = cut + 1 < count ? rest->first_vector.iov_len : 0;
    /* An address, descriptors and the like have gone with the part that is done. */
    *list = (struct msghdr){.msg_iov = (void *)((uintptr_t)list->msg_iov + (cut + 1) * sizeof *vectors),
                            .msg_iovlen = count - cut - 1};
    return true;
}

static bool skip_done_data(struct continuation *next, const struct call_form *form)
{
    struct mp_call_rest *rest = &next->rest;
    struct msghdr *later = &rest->later_message;
    uint64_t *arguments = memcpy(next->call.arguments, rest->arguments, sizeof rest->arguments);
    if (form->flags_argument && (arguments[form->flags_argument] & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL)
        return false;
    rest->done += (uint64_t)next->call.result;
    arguments += form->data_argument;
    switch (form->data) {
    case BUFFER_AND_SIZE:
        *arguments++ += rest->done;
        __attribute__((fallthrough));
    case SIZE_ALONE:
        *arguments -= MIN(rest->done, *arguments);
        return *arguments > 0;
    case VECTORS:
        *later = (struct msghdr){.msg_iov = (void *)arguments[0], .msg_iovlen = (uint32_t)arguments[1]};
        if (!skip_in_vectors(next, later))
            return false;
        rest->later_arguments[0] = (uintptr_t)later->msg_iov;
        rest->later_arguments[1] = later->msg_iovlen;
        arguments[0] = ADDRESS_OF(next, first_vector);
        arguments[1] = 1;
        return true;
    case MESSAGE:
        rest->first_message =
            (struct msghdr){.msg_iov = (void *)ADDRESS_OF(next, first_vector), .msg_iovlen = 1};
        rest->later_arguments[0] = ADDRESS_OF(next, later_message);
        rest->later_arguments[1] = arguments[1];
        arguments[0] = ADDRESS_OF(next, first_message);
        return mp_tracer_read(next->tid, rest->arguments[form->data_argument], later, sizeof *later) &&
               skip_in_vectors(next, later);
    default:
        return false;
    }
}

/* A short result is the stop's doing only where the call waits for a stream. Elsewhere it may mean something.
 */
static bool is_cut_short(const struct continuation *next, const struct call_form *form)
{
    enum { MEMORY_DEVICES = 1 }; /* such as /dev/urandom */
    if (next->call.number == SYS_getrandom)
        return true;
    struct stat file;
    int fd = (int)next->call.arguments[0];
    g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", next->tid, fd);
    if (stat(path, &file) != 0)
        return false;
    if (next->call.number == SYS_read)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES;
    g_autofree char *name = g_strdup_printf("fdinfo/%d", fd);
    g_autofree char *details = mp_tasks_read(next->pid, next->tid, name);
    g_autofree char *target = g_file_read_link(path, NULL);
    if (mp_tasks_number(details, "flags:", 8) & O_NONBLOCK)
        return false;
    /* MSG_WAITALL means nothing to a socket of messages. */
    int type = 0;
    if (form->flags_argument)
        return read_socket_option(next->pid, fd, SO_TYPE, &type, sizeof type) && type == SOCK_STREAM;
    return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ||
           (target && (g_str_has_prefix(target, "/dev/pts/") || g_str_has_prefix(target, "/dev/tty")));
}

/* A thread may still be in the rest of a call from an earlier stop. */
static bool find_rest(struct continuation *next, const struct mp_freeze_guide *guide)
{
    const struct mp_system_call *call = &next->call;
    if (call->pc == guide->after_rest) {
        next->address = call->sp;
        return mp_tracer_read(next->tid, next->address, &next->rest, sizeof next->rest);
    }
    next->address = call->sp - MP_REST_FRAME_BYTES;
    next->rest = (struct mp_call_rest){.number = (uint64_t)call->number, .pc = call->pc};
    memcpy(next->rest.arguments, call->arguments, sizeof call->arguments);
    return true;
}

/* 0 if it is not known, so that no timeout runs out early. */
static uint64_t time_waited_ns(const struct mp_waits *waits, const struct continuation *next)
{
    const struct mp_sleep *sleep = g_hash_table_lookup(waits->sleeps, GINT_TO_POINTER(next->tid));
    uint64_t now_ns = mp_monotonic_ns();
    if (next->rest.shortened_ns)
        return now_ns - MIN(now_ns, next->rest.shortened_ns);
    return sleep && mp_sleep_has_lasted(next->pid, next->tid, sleep) ? now_ns - sleep->start_ns : 0;
}

void mp_waits_continue(const struct mp_waits *waits, const struct mp_freeze_guide *guide,
                       struct mp_tracee *tracee)
{
    struct continuation next = {waits->pid, tracee->tid, .call = mp_traced_call(&tracee->registers)};
    const struct call_form *form = form_of(next.call.number);
    bool is_interrupted = tracee->was_interrupted && next.call.result == MP_RESTART_UNLESS_HANDLED;
    if (!form || !guide->after_rest || !(is_interrupted || (form->data && next.call.result > 0)))
        return;
    if (next.call.pc >= guide->go_code_start && next.call.pc < guide->go_code_end) {
        /* Go's own signals interrupt calls all the time, and it works out what is left itself. */
        next.call.result = is_interrupted ? -EINTR : next.call.result;
    } else {
        if (!find_rest(&next, guide))
            return;
        uint64_t waited_ns = is_interrupted ? time_waited_ns(waits, &next) : 0;
        next.rest.shortened_ns = mp_monotonic_ns();
        if (!(is_interrupted ? shorten_timeout(&next, form, waited_ns)
                             : skip_done_data(&next, form) && is_cut_short(&next, form)) ||
            !mp_tracer_write(tracee->tid, next.address, &next.rest, sizeof next.rest))
            return;
        next.call.result = MP_RESTART_UNLESS_HANDLED;
        next.call.pc = next.call.number == SYS_ppoll ? guide->after_wait : guide->after_rest;
        next.call.sp = next.address;
    }
    mp_traced_set_call(&tracee->registers, &next.call);
    mp_tracee_write_registers(tracee);
}
