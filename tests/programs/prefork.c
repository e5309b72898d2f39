/*
 * A server with a master and workers, which rewrites its title as nginx does. Each line of input is a step
 * with a number, and is answered by a line.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "common.h"

enum { LOST_BYTES = 500, NOBODY = 65534 };

void *g_cache;
static pid_t workers[8];
static int worker_count;

SITE void lose_here(void)
{
    keep(malloc(LOST_BYTES));
}

SITE void cache_here(long bytes)
{
    g_cache = keep(malloc(bytes));
}

static void exit_on_signal(int number)
{
    (void)number;
    _exit(0);
}

static void start_worker(long bytes)
{
    int started[2];
    CHECK(pipe(started) == 0);
    if ((workers[worker_count++] = fork()) == 0) {
        signal(SIGUSR1, exit_on_signal);
        cache_here(bytes);
        close(started[1]);
        for (;;)
            pause();
    }
    close(started[1]);
    CHECK(read(started[0], &(char){0}, 1) == 0);
    close(started[0]);
}

static void retire_workers(void)
{
    while (worker_count > 0) {
        kill(workers[--worker_count], SIGUSR1);
        reap(workers[worker_count]);
    }
}

/* The child loses one block and keeps one. Without a scan, nobody knows. */
static void serve_request(long bytes, int is_scanned)
{
    pid_t child = fork();
    if (child == 0) {
        lose_here();
        cache_here(bytes);
        if (!is_scanned)
            raise(SIGKILL);
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

static void take_step(const char *step, long number)
{
    if (strcmp(step, "worker") == 0) {
        start_worker(number);
    } else if (strcmp(step, "retire") == 0) {
        retire_workers();
    } else if (strcmp(step, "request") == 0 || strcmp(step, "killed") == 0) {
        serve_request(number, step[0] == 'r');
    } else if (strcmp(step, "share") == 0) {
        memset(mmap(NULL, number, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1, number);
    } else if (strcmp(step, "shmat") == 0) {
        int id = shmget(IPC_PRIVATE, number, 0600);
        memset(shmat(id, NULL, 0), 1, number);
        CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    } else if (strcmp(step, "limit") == 0) {
        CHECK(getuid() != 0 || setuid(NOBODY) == 0);
        CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){number, number}) == 0);
    } else {
        cache_here(number);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 1);
    strncpy(argv[0], "front: master", strlen(argv[0]));
    puts("ready");
    for (char line[64]; fflush(stdout), fgets(line, sizeof line, stdin); puts("done")) {
        char *number = line + strcspn(line, " \n");
        *number = '\0';
        take_step(line, strtol(number + 1, NULL, 10));
    }
    retire_workers();
    return 0;
}
