/* Does, while it is frozen again and again, what its argument names. It loses nothing, and exits with 0. */
#include <fcntl.h>
#include <memprof.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "common.h"

enum { ROUNDS = 2000 };

static atomic_int signal_count;

static void *allocate(void *unused)
{
    free(keep(malloc(10)));
    return unused;
}

static void *allocate_for_ever(void *unused)
{
    for (;;)
        allocate(unused);
}

static void count_signal(int number)
{
    signal_count += number != 0;
}

static void *send_signals(void *unused)
{
    for (int i = 0; i < ROUNDS; usleep(50))
        i += sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0;
    return unused;
}

/* The registers of a thread that is sent on an errand must all come back. */
static void compute(void)
{
    double sums[2] = {0};
    for (int pass = 0; pass < 2; pass++) {
        uint64_t seed = 1;
        __asm__ volatile("" : "+r"(seed));
        for (int i = 0; i < ROUNDS * 10000; i++)
            sums[pass] += (double)(next_random(&seed) >> 40) / 3;
    }
    CHECK(sums[0] == sums[1]);
}

static void read_random(void)
{
    static char bytes[1 << 20];
    int fd = open("/dev/urandom", O_RDONLY);
    for (int i = 0; i < 30; i++)
        CHECK(read(fd, bytes, sizeof bytes) == sizeof bytes);
}

static void *exec_again(void *count)
{
    char next[16];
    snprintf(next, sizeof next, "%d", (int)(intptr_t)count - 1);
    usleep(1000 + 137 * (intptr_t)count);
    CHECK(execl(own_path(), "hazards", "exec", next, NULL) == 0);
    return NULL;
}

static void *outlive_first_thread(void *first)
{
    CHECK(pthread_join((pthread_t)first, NULL) == 0);
    memprof_snapshot("wanted");
    exit(0);
}

SITE void *fill_uncopied(void *unused)
{
    static const int advice[] = {MADV_DONTFORK, MADV_WIPEONFORK};
    for (int i = 0; i < 2; i++) {
        void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(page != MAP_FAILED && madvise(page, 4096, advice[i]) == 0);
        *page = malloc(77);
    }
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    pthread_t thread;
    intptr_t execs_left = argc > 2 ? strtol(argv[2], NULL, 10) : 20;
    if (strcmp(argv[1], "threads") == 0) {
        for (int i = 0; i < ROUNDS / 8; i++)
            run_threads(8, allocate);
    } else if (strcmp(argv[1], "signals") == 0) {
        signal(SIGRTMIN, count_signal);
        run_threads(2, send_signals);
        CHECK(signal_count == 2 * ROUNDS);
    } else if (strcmp(argv[1], "compute") == 0) {
        compute();
    } else if (strcmp(argv[1], "random") == 0) {
        read_random();
    } else if (strcmp(argv[1], "exec") == 0 && execs_left) {
        CHECK(pthread_create(&thread, NULL, exec_again, (void *)execs_left) == 0);
        allocate_for_ever(NULL);
    } else if (strcmp(argv[1], "first-ends") == 0) {
        CHECK(pthread_create(&thread, NULL, outlive_first_thread, (void *)pthread_self()) == 0);
        pthread_exit(NULL);
    } else if (strcmp(argv[1], "uncopied") == 0) {
        run_threads(1, fill_uncopied);
    }
    memprof_snapshot("wanted");
    return 0;
}
