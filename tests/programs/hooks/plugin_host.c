/*
 * Opens a plugin by the name in its first argument, in the way that the second says, and gives it two blocks.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <time.h>

#include "common.h"

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    /* The C library's own globals then hold a block. */
    tzset();
    int flags = RTLD_DEEPBIND | (strcmp(argv[2], "lazy") == 0 ? RTLD_LAZY : RTLD_NOW);
    void *plugin = strcmp(argv[2], "namespace") == 0 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW)
                   : strcmp(argv[2], "base") == 0    ? dlmopen(LM_ID_BASE, argv[1], flags)
                                                     : dlopen(argv[1], flags);
    void (*run)(void *, void *) = keep(dlsym(keep(plugin), "plugin_run"));
    /* A plugin with another allocator could not free ours. */
    bool shares_allocator = argc == 3;
    run(malloc(222), shares_allocator ? malloc(333) : NULL);
    pid_t pid = fork();
    if (pid == 0)
        exit(0);
    reap(pid);
    return 0;
}
