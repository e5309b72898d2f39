/* Does what its arguments say, in order. Each is STEP or STEP=NUMBER, from the table at the end. */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>

#include "common.h"

LEAK_AND_CHURN(1007, 2003)

static void *held[1000];
static int held_count;

SITE void hold_here(int count)
{
    while (count-- > 0)
        held[held_count++] = keep(malloc(3001));
}

SITE void leak_small_blocks(int count)
{
    for (uint64_t state = count; count-- > 0;)
        keep(malloc(1 + next_random(&state) % 64));
}

static void release(int count)
{
    while (count-- > 0)
        free(held[--held_count]);
}

static void wait_for_test(int unused)
{
    (void)unused;
    checkpoint("waiting");
}

static void sleep_ms(int milliseconds)
{
    usleep(milliseconds * 1000);
}

static pthread_barrier_t all_alive;

static void *work(void *unused)
{
    churn_here(100);
    pthread_barrier_wait(&all_alive);
    leak_here(1);
    return unused;
}

static void work_on_threads(int count)
{
    CHECK(pthread_barrier_init(&all_alive, NULL, count) == 0);
    run_threads(count, work);
}

static void *churn_forever(void *unused)
{
    for (;;)
        free(keep(realloc(keep(malloc(64)), 640)));
    return unused;
}

static void start_busy_threads(int count)
{
    for (pthread_t thread; count-- > 0;)
        CHECK(pthread_create(&thread, NULL, churn_forever, NULL) == 0);
}

/* The children are all alive at once, and each leaks one block. */
static void work_in_children(int count)
{
    int gate[2];
    CHECK(pipe(gate) == 0);
    for (char byte; count-- > 0;) {
        pid_t pid = fork();
        CHECK(pid >= 0);
        if (pid == 0) {
            leak_here(1);
            exit(close(gate[1]) != 0 || read(gate[0], &byte, 1) != 0);
        }
    }
    CHECK(close(gate[0]) == 0 && close(gate[1]) == 0);
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static void kill_new_children(int count)
{
    pid_t children[100];
    for (int i = 0; i < count; i++)
        if ((children[i] = fork()) == 0)
            _exit(pause());
    sleep_ms(300);
    for (int i = 0; i < count; i++)
        CHECK(children[i] > 0 && kill(children[i], SIGKILL) == 0);
}

/* The later steps are the child's. */
static void go_on_in_child(int unused)
{
    (void)unused;
    pid_t pid = fork();
    if (pid == 0)
        return;
    reap(pid);
    exit(0);
}

static void become_user(int id)
{
    CHECK(setgid(id) == 0 && setuid(id) == 0);
}

static void enter_namespaces(int flags)
{
    if (unshare(flags) != 0)
        exit(SKIPPED);
}

static void change_root(int unused)
{
    (void)unused;
    CHECK(chroot(".") == 0);
}

/* $PLUG_IN is built from plug_in.c. */
static void call_plug_in(int count)
{
    void (*leak)(int) =
        (void (*)(int))keep(dlsym(keep(dlopen(getenv("PLUG_IN"), RTLD_NOW)), "leak_in_plug_in"));
    leak(count);
}

static void raise_signal(int number)
{
    raise(number);
}

static void signal_group(int number)
{
    kill(0, number);
}

static void write_to_address(int address)
{
    *(volatile char *)(intptr_t)address = 1;
}

SITE void overflow_stack(int depth)
{
    char frame[1024];
    free(keep(malloc(48)));
    if (depth >= 0)
        overflow_stack(depth + 1);
    keep(frame);
}

static void *exit_with(void *status)
{
    exit((int)(intptr_t)status);
}

static void exit_from_thread(int status)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, exit_with, (void *)(intptr_t)status) == 0);
    pthread_join(thread, NULL);
}

/* A wild write: a run of random bytes into all the memory that is shared with the collector. */
static void overwrite_shared_memory(int seed)
{
    uint64_t state = seed;
    FILE *maps = keep(fopen("/proc/self/maps", "r"));
    int segments = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        unsigned char *start, *end;
        if (!strstr(line, "/memfd:memprof") || !strstr(line, " rw") ||
            sscanf(line, "%p-%p", (void **)&start, (void **)&end) != 2)
            continue;
        size_t size = end - start;
        size_t from = seed % 3 == 0 ? 0 : next_random(&state) % (seed % 3 == 1 ? 8192 : size);
        size_t length = seed % 2 == 0 ? size : next_random(&state) % 4096;
        for (size_t at = from; at < size && at < from + length; at++)
            start[at] = (unsigned char)next_random(&state);
        segments++;
    }
    CHECK(fclose(maps) == 0 && segments > 0);
}

static const struct {
    const char *name;
    void (*run)(int number);
} steps[] = {
    {"leak", leak_here},
    {"leak_small", leak_small_blocks},
    {"churn", churn_here},
    {"hold", hold_here},
    {"release", release},
    {"wait", wait_for_test},
    {"sleep", sleep_ms},
    {"threads", work_on_threads},
    {"busy_threads", start_busy_threads},
    {"children", work_in_children},
    {"kill_children", kill_new_children},
    {"fork", go_on_in_child},
    {"user", become_user},
    {"unshare", enter_namespaces},
    {"chroot", change_root},
    {"plug_in", call_plug_in},
    {"exit", exit},
    {"_exit", _exit},
    {"quick_exit", quick_exit},
    {"thread_exit", exit_from_thread},
    {"raise", raise_signal},
    {"signal_group", signal_group},
    {"write_to", write_to_address},
    {"overflow_stack", overflow_stack},
    {"overwrite_shared_memory", overwrite_shared_memory},
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        size_t length = strcspn(argv[i], "="), step = 0;
        while (strncmp(argv[i], steps[step].name, length) != 0 || steps[step].name[length] != '\0')
            CHECK(++step < sizeof steps / sizeof *steps);
        steps[step].run(argv[i][length] ? atoi(argv[i] + length + 1) : 0);
    }
    return 0;
}
