/* Parents and forked children that end in different orders. The argument names the scene. */
#include <memprof.h>
#include <signal.h>

#include "common.h"

enum { MEGABYTE = 1 << 20 };

static void *volatile table, *volatile settings, *volatile banner, *volatile cache;
static char arena[2][64];

#define LOADER(name, variable, bytes) \
    SITE void name(void) \
    { \
        (variable) = keep(malloc(bytes)); \
    }

LOADER(load_table, table, 100 * (size_t)MEGABYTE)
LOADER(load_cache, cache, 50 * (size_t)MEGABYTE)
LOADER(load_settings, settings, 777)
LOADER(load_banner, banner, 555)

SITE void load_slots(void)
{
    memprof_track_alloc("slots", arena[0], 64);
    memprof_track_alloc("slots", arena[1], 32);
}

/* Returns in the child, with a descriptor that reaches its end once the parent has gone. */
static int fork_and_leave(void (*before_leaving)(void))
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid > 0) {
        if (before_leaving)
            before_leaving();
        _exit(0);
    }
    close(ends[1]);
    return ends[0];
}

static void await_end(int fd)
{
    char byte;
    CHECK(read(fd, &byte, 1) == 0);
    close(fd);
}

/* Frees the table, drops the settings and keeps the banner. */
static void serve(void)
{
    load_cache();
    free(table);
    free(cache);
    settings = NULL;
    memprof_track_free("slots", arena[0]);
}

/* A death that passes no hook is noticed a moment later. Each answer takes the collector one round. */
static void await_collector(void)
{
    for (int round = 0; round < 3; round++)
        memprof_read_pools(NULL, 0);
}

static void fork_once(void)
{
    await_end(fork_and_leave(NULL));
    serve();
}

/* Its parent ends inside the C library, unseen by any hook. */
static void as_daemon(void)
{
    pid_t parent = getpid();
    CHECK(daemon(1, 1) == 0);
    while (getppid() == parent)
        usleep(1000);
    await_collector();
    serve();
}

static void fork_twice(void)
{
    int grandparent = fork_and_leave(NULL);
    await_end(fork_and_leave(NULL));
    await_end(grandparent);
    serve();
}

static int to_parent[2];

static void await_middle(void)
{
    close(to_parent[1]);
    await_end(to_parent[0]);
}

static void middle_ends_first(void)
{
    CHECK(pipe(to_parent) == 0);
    int grandparent = fork_and_leave(await_middle);
    await_end(fork_and_leave(NULL));
    close(to_parent[1]);
    await_end(grandparent);
    serve();
}

/* The younger of two children takes over, and ends before the older. */
static void two_children(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[1]);
        await_end(ends[0]);
        serve();
        return;
    }
    await_end(fork_and_leave(NULL));
    _exit(0);
}

static void be_killed(void)
{
    await_middle();
    raise(SIGKILL);
}

static void parent_is_killed(void)
{
    CHECK(pipe(to_parent) == 0);
    pid_t parent_pid = getpid();
    int parent = fork_and_leave(be_killed);
    close(to_parent[1]);
    await_end(parent);
    while (getppid() == parent_pid)
        usleep(1000);
    await_collector();
    serve();
}

static void drop_settings_and_wait(void)
{
    settings = NULL;
    await_middle();
}

static void child_frees_early(void)
{
    CHECK(pipe(to_parent) == 0);
    int parent = fork_and_leave(drop_settings_and_wait);
    free(table);
    free(settings);
    close(to_parent[1]);
    await_end(parent);
    load_cache();
}

static void child_runs_a_program(void)
{
    settings = NULL;
    await_end(fork_and_leave(NULL));
    execl("/bin/true", "true", NULL);
}

static void serve_clients(void)
{
    for (int i = 0; i < 20; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            MEMPROF_ZONE("client");
            load_cache();
            _exit(0);
        }
        reap(pid);
    }
    checkpoint("waiting");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"daemon", as_daemon},
                  {"fork_once", fork_once},
                  {"fork_twice", fork_twice},
                  {"middle_ends_first", middle_ends_first},
                  {"two_children", two_children},
                  {"parent_is_killed", parent_is_killed},
                  {"child_frees_early", child_frees_early},
                  {"child_runs_a_program", child_runs_a_program},
                  {"serve_clients", serve_clients}};
    CHECK(argc == 2);
    load_table();
    load_settings();
    load_banner();
    load_slots();
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    return 0;
}
