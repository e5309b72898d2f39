/*
 * Runs code that is in no file, in a parent and in its child, and afterwards names it in each one's perf map.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* A function with a frame pointer that calls its first argument with its second. */
#if defined(__x86_64__)
static const uint8_t body[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x87, 0xf7, 0xff, 0xd6, 0x5d, 0xc3};
#else
static const uint32_t body[] = {0xa9bf7bfd, 0x910003fd, 0xaa0003e2, 0xaa0103e0,
                                0xd63f0040, 0xa8c17bfd, 0xd65f03c0};
#endif

static void *volatile kept;

static void work(size_t size)
{
    kept = malloc(size);
    for (volatile int i = 0; i < 50000000; i++) {
    }
}

static void run_as(void *code, size_t size, const char *name)
{
    ((void (*)(void (*)(size_t), size_t))code)(work, size);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        abort();
    fprintf(map, "%p %zx %s\n", code, sizeof body, name);
    fclose(map);
}

int main(void)
{
    char *code = mmap(NULL, sizeof body, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, body, sizeof body);
    mprotect(code, sizeof body, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(code, code + sizeof body);
    run_as(code, 7001, "Script.parent()");
    if (fork() == 0)
        run_as(code, 7002, "Script.child()");
    else
        wait(NULL);
    return 0;
}
