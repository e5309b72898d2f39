/*
 * Threads wait in the system calls that a stop disturbs, while the test takes snapshots. After a line of
 * input they are released, and each checks that its call came out as it would have anyway.
 */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "common.h"

enum { LONG_S = 600, DATA_BYTES = 4 << 20, VECTORS = 256 };

static int go[2], to_write[2], to_writev[2], to_send[2], to_receive[2], timed[2];
static unsigned char data[DATA_BYTES];
static atomic_int signal_count;

static void count_signal(int number)
{
    signal_count += number != 0;
}

static int poll_set_of(int fd)
{
    int set = epoll_create1(0);
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0);
    return set;
}

static void wait_in(intptr_t which)
{
    static unsigned char received[DATA_BYTES];
    struct iovec vectors[VECTORS];
    for (size_t i = 0; i < VECTORS; i++)
        vectors[i] = (struct iovec){data + i * (DATA_BYTES / VECTORS), DATA_BYTES / VECTORS};
    struct epoll_event event;
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    switch (which) {
    case 0:
        CHECK(epoll_wait(poll_set_of(go[0]), &event, 1, -1) == 1);
        break;
    case 1:
        CHECK(epoll_pwait(poll_set_of(go[0]), &event, 1, LONG_S * 1000, &user) == 1);
        break;
    case 2:
        CHECK(poll(&(struct pollfd){.fd = go[0], .events = POLLIN}, 1, LONG_S * 1000) == 1);
        break;
    case 3:
        CHECK(sigtimedwait(&user, NULL, &(struct timespec){.tv_sec = LONG_S}) == SIGUSR1);
        break;
    case 4:
        CHECK(write(to_write[1], data, DATA_BYTES) == DATA_BYTES);
        break;
    case 5:
        CHECK(writev(to_writev[1], vectors, VECTORS) == DATA_BYTES);
        break;
    case 6:
        CHECK(sendmsg(to_send[1], &(struct msghdr){.msg_iov = vectors, .msg_iovlen = VECTORS}, 0) ==
              DATA_BYTES);
        break;
    case 7:
        CHECK(recv(to_receive[0], received, DATA_BYTES, MSG_WAITALL) == DATA_BYTES);
        CHECK(memcmp(received, data, DATA_BYTES) == 0);
        break;
    default:
        CHECK(setsockopt(timed[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = LONG_S},
                         sizeof(struct timeval)) == 0);
        CHECK(read(timed[0], &event, sizeof event) == 1);
    }
}

enum { WAYS = 9 };

static void *waiter(void *which)
{
    wait_in((intptr_t)which);
    return NULL;
}

static void drain(int fd)
{
    unsigned char part[4096];
    for (ssize_t done = 0, size; done < DATA_BYTES; done += size) {
        CHECK((size = read(fd, part, sizeof part)) > 0);
        CHECK(done + size <= DATA_BYTES && memcmp(part, data + done, size) == 0);
    }
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* The SIGCHLD of each is ignored, and must wake no other thread. */
static void *make_children(void *unused)
{
    for (int i = 0; i < 300; i++) {
        /* From glibc 2.41, fork itself blocks the signal for a moment. */
        long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0)
            syscall(SYS_exit_group, 0);
        if (i % 4 == 3)
            while (wait(NULL) > 0) {
            }
    }
    return unused;
}

static void wait_for_release(bool forks)
{
    CHECK(pipe(go) == 0 && pipe(to_write) == 0 && pipe(to_writev) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, to_send) == 0 &&
          socketpair(AF_UNIX, SOCK_STREAM, 0, timed) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, to_receive) == 0 && write(to_receive[1], data, 100) == 100);
    int descriptor_count = count_descriptors() + 2; /* of epoll */
    pthread_t threads[WAYS];
    for (intptr_t i = 0; i < WAYS; i++)
        CHECK(pthread_create(&threads[i], NULL, waiter, (void *)i) == 0);

    if (forks)
        run_threads(1, make_children);
    else
        checkpoint("ready");
    CHECK(write(go[1], "", 1) == 1 && write(timed[1], "", 1) == 1 && pthread_kill(threads[3], SIGUSR1) == 0);
    CHECK(write(to_receive[1], data + 100, DATA_BYTES - 100) == DATA_BYTES - 100);
    drain(to_write[0]);
    drain(to_writev[0]);
    drain(to_send[0]);
    for (int i = 0; i < WAYS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(count_descriptors() == descriptor_count);
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Were a timeout to begin again at each snapshot, it would never run out. */
static void *time_out(void *which)
{
    const struct timespec timeout = {.tv_nsec = 600000000};
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    struct epoll_event event;
    double start_s = now_s();
    if ((intptr_t)which == 0) {
        CHECK(epoll_wait(poll_set_of(ends[0]), &event, 1, 600) == 0);
    } else if ((intptr_t)which == 1) {
        CHECK(nanosleep(&timeout, NULL) == 0);
    } else {
        CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 600000},
                         sizeof(struct timeval)) == 0);
        CHECK(read(ends[0], &event, 1) == -1 && errno == EAGAIN);
    }
    CHECK(now_s() - start_s > 0.59);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (uint64_t i = 0, seed = 1; i < DATA_BYTES; i++)
        data[i] = (unsigned char)next_random(&seed);
    for (int number = 1; number < 32; number++)
        sigaction(number, &(struct sigaction){.sa_handler = number == SIGSEGV ? SIG_DFL : count_signal},
                  NULL);
    sigset_t user;
    sigemptyset(&user);
    sigaddset(&user, SIGUSR1);
    sigprocmask(SIG_BLOCK, &user, NULL);
    if (strstr(argv[1], "subreaper"))
        CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);

    if (strcmp(argv[1], "timeouts") == 0) {
        run_threads(3, time_out);
        CHECK(wait(NULL) == -1 && errno == ECHILD);
    } else {
        bool forks = strcmp(argv[1], "forks") == 0;
        signal(SIGCHLD, forks ? SIG_DFL : count_signal);
        wait_for_release(forks);
        int flags = strcmp(argv[1], "subreaper") == 0 ? __WALL : 0;
        CHECK(waitpid(-1, NULL, WNOHANG | flags) == -1 && errno == ECHILD);
    }
    CHECK(signal_count == 0);
    return 0;
}
