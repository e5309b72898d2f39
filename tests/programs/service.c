/*
 * A program to attach to. Each argument starts a kind of thread, which fails if it notices anything. The
 * first thread then does what each line of its input says, and answers with a line.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <memprof.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>

#include "common.h"

LEAK_AND_CHURN(1007, 2003)

enum { HELD_BLOCKS = 1000, LARGE_WRITE_BYTES = 1 << 20 };

/* Two containers that are older than any attach: on the heap, and in a mapping. */
static void **held[2];
static int held_count;
static void (**release_function)(void *); /* on the heap, as in a container's destructor */
static _Atomic int has_loader;
static _Atomic long longest_stall_ns;

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void allocate(void)
{
    static __thread uint64_t state;
    size_t size = 1 + next_random(&state) % (next_random(&state) % 64 ? 3000 : 300000);
    errno = EDOM;
    char *block = keep(state % 2 ? malloc(size) : aligned_alloc(16, (size + 15) & -16));
    block[0] = 'x';
    block = keep(realloc(block, 2 * size));
    CHECK(block[0] == 'x');
    free(block);
    CHECK(errno == EDOM || errno == ENOMEM);
}

static void calculate(void)
{
    double sum = 0, other = 0;
    for (int i = 1; i <= 100000; i++) {
        sum += i;
        other += 0.5;
        __asm__ volatile("");
    }
    CHECK(sum == 5000050000.0 && other == 50000);
}

static void fork_child(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        allocate();
        /* That would hang by itself if the fork came during another thread's load. */
        CHECK(has_loader || dlopen("libm.so.6", RTLD_NOW) != NULL);
        _exit(0);
    }
    reap(pid);
    usleep(3000);
}

static void load_library(void)
{
    has_loader = 1;
    CHECK(dlclose(keep(dlopen("libz.so.1", RTLD_NOW))) == 0);
    CHECK(usleep(300) == 0);
}

static void sleep_a_while(void)
{
    CHECK(nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL) == 0);
}

static void wait_for_events(void)
{
    int events = epoll_create1(0);
    CHECK(epoll_wait(events, &(struct epoll_event){0}, 1, 70) == 0 && close(events) == 0);
}

static void wait_long(void)
{
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 1 << 30) > 0);
}

static void *drain(void *fd)
{
    static char bytes[LARGE_WRITE_BYTES / 16];
    while (read((int)(intptr_t)fd, bytes, sizeof bytes) > 0)
        CHECK(usleep(1000) == 0);
    return NULL;
}

static void write_much(void)
{
    static char bytes[LARGE_WRITE_BYTES];
    int ends[2];
    pthread_t reader;
    CHECK(pipe(ends) == 0 && pthread_create(&reader, NULL, drain, (void *)(intptr_t)ends[0]) == 0);
    CHECK(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    CHECK(close(ends[1]) == 0 && pthread_join(reader, NULL) == 0 && close(ends[0]) == 0);
}

static void linger(int number)
{
    (void)number;
    int saved_errno = errno;
    CHECK(usleep(500) == 0);
    errno = saved_errno;
}

/* Most of the time it is in a handler that has interrupted the allocator. */
static void take_signals(void)
{
    timer_t timer;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = gettid()};
    CHECK(sigaction(SIGPROF, &(struct sigaction){.sa_handler = linger}, NULL) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 900000}, {0, 900000}}, NULL) == 0);
    for (;;)
        free(keep(malloc(2000)));
}

static void time_zones(void)
{
    MEMPROF_ZONE("background");
    MEMPROF_POOL("background");
    free(keep(malloc(10)));
    CHECK(usleep(200) == 0);
}

static void measure_stalls(void)
{
    long start_ns = now_ns();
    CHECK(usleep(200) == 0);
    long stall_ns = now_ns() - start_ns;
    if (stall_ns > longest_stall_ns)
        longest_stall_ns = stall_ns;
}

static const struct activity {
    const char *name;
    void (*step)(void);
} activities[] = {{"allocate", allocate}, {"calculate", calculate},  {"fork", fork_child},
                  {"load", load_library}, {"sleep", sleep_a_while},  {"epoll", wait_for_events},
                  {"idle", wait_long},    {"write", write_much},     {"signals", take_signals},
                  {"zones", time_zones},  {"stalls", measure_stalls}};

static void *repeat(void *activity)
{
    for (;;)
        ((const struct activity *)activity)->step();
    return NULL;
}

static const struct activity *find_activity(const char *name)
{
    const struct activity *activity = activities;
    while (strcmp(activity->name, name) != 0)
        CHECK(++activity < activities + sizeof activities / sizeof *activities);
    return activity;
}

SITE void hold_here(int count)
{
    for (; count-- > 0; held_count++)
        held[held_count % 2][held_count] = keep(malloc(3001));
}

SITE void load_image(const char *zone_name)
{
    MEMPROF_ZONE(zone_name);
    MEMPROF_POOL("image");
    hold_here(1);
}

static void filter_call(int number, uint32_t action)
{
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, action),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) == 0);
}

/* The child takes over the input until it ends. */
static void go_on_in_child(void)
{
    pid_t pid = fork();
    if (pid != 0)
        reap(pid);
}

static long obey(const char *word, const char *text)
{
    int number = atoi(text);
    if (strcmp(word, "leak") == 0)
        leak_here(number);
    else if (strcmp(word, "churn") == 0)
        churn_here(number);
    else if (strcmp(word, "hold") == 0)
        hold_here(number);
    else if (strcmp(word, "release") == 0)
        while (number-- > 0 && held_count-- > 0)
            (*release_function)(held[held_count % 2][held_count]);
    else if (strcmp(word, "image") == 0)
        load_image("load");
    else if (strcmp(word, "plug_in") == 0)
        ((void (*)(int))keep(dlsym(keep(dlopen(text, RTLD_NOW)), "leak_in_plug_in")))(4);
    else if (strcmp(word, "system") == 0)
        CHECK(system(text) == 0); /* NOLINT(cert-env33-c): that is what is tested */
    else if (strcmp(word, "fork") == 0)
        go_on_in_child();
    else if (strcmp(word, "exit") == 0)
        exit(number);
    else if (strcmp(word, "kill_on") == 0)
        filter_call(number, SECCOMP_RET_KILL_PROCESS);
    else if (strcmp(word, "refuse") == 0)
        filter_call(number, SECCOMP_RET_ERRNO | EPERM);
    else if (strcmp(word, "become") == 0)
        repeat((void *)find_activity(puts("0") >= 0 && fflush(stdout) == 0 ? text : ""));
    else if (strcmp(word, "stall") == 0)
        return __atomic_exchange_n((long *)&longest_stall_ns, 0, __ATOMIC_RELAXED);
    else
        CHECK(strcmp(word, "pid") == 0);
    return getpid();
}

int main(int argc, char **argv)
{
    release_function = keep(malloc(sizeof *release_function));
    *release_function = free;
    held[0] = keep(calloc(HELD_BLOCKS, sizeof(void *)));
    held[1] = mmap(NULL, HELD_BLOCKS * sizeof(void *), PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    /* Yama would otherwise keep a test that is not root from attaching. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
#if __GLIBC_PREREQ(2, 41)
    /* Its fork blocks signals, so a child that ends at once may interrupt another thread, even without us. */
    sigset_t child;
    CHECK(sigemptyset(&child) == 0 && sigaddset(&child, SIGCHLD) == 0 &&
          pthread_sigmask(SIG_BLOCK, &child, NULL) == 0);
#endif
    pthread_t thread;
    for (int i = 1; i < argc; i++)
        CHECK(pthread_create(&thread, NULL, repeat, (void *)find_activity(argv[i])) == 0);
    for (char line[4096], word[32]; fgets(line, sizeof line, stdin);) {
        int length = 0;
        CHECK(sscanf(line, "%31s %n", word, &length) == 1);
        line[strcspn(line, "\n")] = '\0';
        CHECK(printf("%ld\n", obey(word, line + length - (line[length - 1] == '\0'))) > 0 &&
              fflush(stdout) == 0);
    }
    CHECK(feof(stdin));
    _exit(0);
}
