/*
 * For x86-64. Allocates beneath generated code that keeps a frame pointer, here and in a forked child. Each
 * process gives that code another name in its perf map, and prints the map's path.
 */
#include <sys/mman.h>

#include "common.h"

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char instructions[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static size_t size;

SITE void allocate(void)
{
    keep(malloc(size));
}

SITE void run_script(void *code, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = keep(fopen(path, "w"));
    fprintf(map, "%lx %zx %s\n", (uintptr_t)code, sizeof instructions, name);
    CHECK(fclose(map) == 0 && dprintf(STDOUT_FILENO, "%s\n", path) > 0);
    ((void (*)(void (*)(void)))code)(allocate);
    keep(code);
}

int main(void)
{
    void *code = mmap(NULL, sizeof instructions, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, instructions, sizeof instructions);
    CHECK(mprotect(code, sizeof instructions, PROT_READ | PROT_EXEC) == 0);
    size = 7101;
    run_script(code, "parent_script");
    pid_t pid = fork();
    if (pid == 0) {
        size = 7102;
        run_script(code, "child_script");
        return 0;
    }
    reap(pid);
    return 0;
}
