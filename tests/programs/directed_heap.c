/*
 * usage: directed_heap SCRIPT [ACTOR]
 * Takes the steps in SCRIPT, strictly one after another, on the threads and processes that they name.
 * tests/support/heap_scripts.py writes it. Without ACTOR it starts the actor 0, and allocates nothing itself.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common.h"
#include "memprof.h"

enum { SLOTS = 17, STACK_BYTES = 256 << 10, SLEEP_US = 1500 };

enum action {
    MALLOC,
    CALLOC,
    REALLOC,
    FREE,
    FORGET,
    TAG,
    ADOPT,
    CARVE,
    TRACK_FREE,
    DISCARD,
    MARK,
    SLEEP,
    SPAWN,
    FORK,
    EXEC,
    EXIT,
    QUIT,
};

struct step {
    int actor, action, slot;
    int number; /* a size, a mark, or the new actor */
    int pool, scope, zone_depth, caller;
};

/* All processes and the test share it. */
static struct script {
    atomic_int next;
    struct step steps[];
} * script;

static const char *const pools[] = {NULL, "red", "green", "arena", "mixed"};
static const char *script_path;
static void *slots[SLOTS];
static char arena[SLOTS];

static void *act(void *actor);

static void finish_step(void)
{
    script->next++;
    syscall(SYS_futex, &script->next, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* The test takes steps too, but wakes nobody. */
static const struct step *await_step(int actor)
{
    for (;;) {
        int next = script->next;
        if (script->steps[next].actor == actor)
            return &script->steps[next];
        syscall(SYS_futex, &script->next, FUTEX_WAIT, next, &(struct timespec){0, 5000000}, NULL, 0);
    }
}

SITE void by_malloc(const struct step *step)
{
    slots[step->slot] = keep(malloc(step->number));
}

SITE void by_calloc(const struct step *step)
{
    slots[step->slot] = keep(calloc(1, step->number));
}

SITE void by_realloc(const struct step *step)
{
    slots[step->slot] = keep(realloc(slots[step->slot], step->number));
}

SITE void by_carving(const struct step *step)
{
    slots[step->slot] = &arena[step->slot];
    memprof_track_alloc(pools[step->pool], slots[step->slot], step->number);
    keep(arena);
}

static void change_heap(const struct step *step)
{
    static void (*const allocators[])(const struct step *) = {
        [MALLOC] = by_malloc, [CALLOC] = by_calloc, [REALLOC] = by_realloc, [CARVE] = by_carving};
    void **slot = &slots[step->slot];
    const char *pool = pools[step->pool];
    if (step->action == FREE)
        free(*slot);
    if (step->action == FREE || step->action == FORGET)
        *slot = NULL;
    else if (step->action == TAG)
        memprof_tag(*slot, pool);
    else if (step->action == ADOPT)
        memprof_track_alloc(pool, *slot, step->number);
    else if (step->action == TRACK_FREE)
        memprof_track_free(pool, *slot);
    else if (step->action == DISCARD)
        memprof_track_discard(pool);
    else
        allocators[step->action](step);
}

SITE void via_left(const struct step *step)
{
    change_heap(step);
    keep(arena);
}

SITE void via_right(const struct step *step)
{
    change_heap(step);
    keep(arena);
}

static void change_heap_in_context(const struct step *step)
{
    uint32_t outer_scope = step->scope ? memprof_pool_enter(pools[step->scope]) : 0;
    memprof_zone outer = step->zone_depth > 0 ? MEMPROF_ZONE_BEGIN("outer") : 0;
    memprof_zone inner = step->zone_depth > 1 ? MEMPROF_ZONE_BEGIN("inner") : 0;
    (step->caller ? via_right : via_left)(step);
    if (step->zone_depth > 1)
        memprof_zone_end(inner);
    if (step->zone_depth > 0)
        memprof_zone_end(outer);
    if (step->scope)
        memprof_pool_leave(outer_scope);
}

/* With a stack of its own, each thread costs the C library exactly one block, also after a fork. */
static void spawn(int actor)
{
    pthread_t thread;
    pthread_attr_t attributes;
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED && pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0);
    CHECK(pthread_create(&thread, &attributes, act, (void *)(intptr_t)actor) == 0);
}

/* The programs are copies of this one beside the script, and are called by a digit. */
static void run_program(int program, int actor)
{
    char path[PATH_MAX], number[16];
    snprintf(path, sizeof path, "%s.%d", script_path, program);
    snprintf(number, sizeof number, "%d", actor);
    CHECK(execl(path, path, script_path, number, NULL) == 0);
}

/* A new actor finishes the step that started it. */
static void *act(void *argument)
{
    int actor = (int)(intptr_t)argument;
    char text[16];
    snprintf(text, sizeof text, "actor%d", actor);
    memprof_thread_name(text);
    for (finish_step();;) {
        const struct step *step = await_step(actor);
        if (step->action <= DISCARD) {
            change_heap_in_context(step);
        } else if (step->action == MARK) {
            snprintf(text, sizeof text, "mark%d", step->number);
            memprof_message(text);
            memprof_frame(NULL);
        } else if (step->action == SLEEP) {
            usleep(SLEEP_US);
        } else if (step->action == EXEC) {
            run_program(step->slot, step->number);
        } else if (step->action == EXIT || step->action == QUIT) {
            finish_step();
            (step->action == EXIT ? exit : _exit)(0);
        } else {
            if (step->action == SPAWN)
                spawn(step->number);
            else if (fork() == 0)
                act((void *)(intptr_t)step->number);
            while (&script->steps[script->next] == step)
                usleep(100);
            continue;
        }
        finish_step();
    }
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    script_path = argv[1];
    if (argc == 2) {
        memprof_thread_name("idle");
        run_program(0, 0);
    }
    int file = open(script_path, O_RDWR | O_CLOEXEC);
    script = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(script != MAP_FAILED);
    act((void *)(intptr_t)atoi(argv[2]));
    return 1;
}
