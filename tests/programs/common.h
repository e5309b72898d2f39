/* Lines that the test programs share. They are built with -D_GNU_SOURCE. */
#ifndef TESTS_PROGRAMS_COMMON_H
#define TESTS_PROGRAMS_COMMON_H

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline, disable_tail_calls))
#else
#define OPAQUE __attribute__((noipa))
#endif

/* A function that stacks show under its plain name: never inlined, cloned or mangled. */
#ifdef __cplusplus
#define SITE extern "C" OPAQUE
#else
#define SITE OPAQUE
#endif

/* The exit status of a program that this machine does not let do its job. */
enum { SKIPPED = 77 };

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void check_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    _exit(1);
}

/* Makes a block look used, so that the compiler keeps the call that made it. */
static inline void *keep(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    CHECK(block != NULL);
    return block;
}

/* Defines leak_here(count) and churn_here(count), with sizes by which a test finds their blocks. */
#define LEAK_AND_CHURN(leak_bytes, churn_bytes) \
    SITE void leak_here(int count) \
    { \
        while (count-- > 0) \
            keep(malloc(leak_bytes)); \
    } \
    SITE void churn_here(int count) \
    { \
        while (count-- > 0) \
            free(keep(malloc(churn_bytes))); \
    }

/* Waits for a child, which must exit with status 0. */
static inline void reap(pid_t pid)
{
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

static inline char *own_path(void)
{
    static char path[4096];
    CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    return path;
}

/* Runs `work` on `count` threads at once, giving each its index, and joins them. */
static inline void run_threads(int count, void *(*work)(void *))
{
    pthread_t threads[1024];
    CHECK(count <= 1024);
    for (intptr_t i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

/* Runs `work` on a new thread, and then in a forked child. */
static inline void run_in_thread_and_child(void *(*work)(void *))
{
    run_threads(1, work);
    pid_t pid = fork();
    if (pid == 0)
        exit(work(NULL) != NULL);
    reap(pid);
}

/* Prints `word` on a line, then waits for a line or the end of standard input: the test acts in between. */
static inline void checkpoint(const char *word)
{
    char line[64];
    int length = snprintf(line, sizeof line, "%s\n", word);
    CHECK(write(STDOUT_FILENO, line, length) == length);
    for (char c = 0; c != '\n' && read(STDIN_FILENO, &c, 1) == 1;)
        ;
}

/* SplitMix64: the same numbers for the same seed everywhere. */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

#endif
