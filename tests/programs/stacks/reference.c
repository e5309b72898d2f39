/*
 * A preload, to be listed after the shim, that writes each allocation to $REFERENCE_STACKS as one line: its
 * size, then its stack as plain libunwind sees it, in module:address words, innermost first.
 */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <link.h>
#include <signal.h>

#include "common.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

enum { MAX_FRAMES = 400, MAX_NAME_BYTES = 60, MAX_WORD_BYTES = MAX_NAME_BYTES + 24 };

/* Where signal handlers return to, if the program has one for SIGUSR1. */
static void *signal_trampoline(void)
{
    struct sigaction action;
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0);
    return (void *)action.sa_restorer;
}

static void *with_stack_written(void *block, size_t size)
{
    static int output = -1;
    if (!block || !environ)
        return block;
    int saved_errno = errno;
    if (output < 0)
        output = open(keep(getenv("REFERENCE_STACKS")), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    void *frames[MAX_FRAMES], *trampoline = signal_trampoline();
    char line[MAX_FRAMES * MAX_WORD_BYTES];
    int depth = unw_backtrace(frames, MAX_FRAMES), length = sprintf(line, "%zu", size);
    struct dl_find_object object;
    for (int i = 0; i < depth && _dl_find_object(frames[i], &object) == 0; i++) {
        const struct link_map *map = object.dlfo_link_map;
        int after_call = i == 0 || frames[i - 1] != trampoline;
        length += sprintf(line + length, " %.*s:%lu", MAX_NAME_BYTES, basename(map->l_name),
                          (uintptr_t)frames[i] - after_call - map->l_addr);
    }
    line[length++] = '\n';
    CHECK(write(output, line, length) == length);
    errno = saved_errno;
    return block;
}

void *malloc(size_t size)
{
    return with_stack_written(__libc_malloc(size), size);
}

void *calloc(size_t count, size_t size)
{
    return with_stack_written(__libc_calloc(count, size), count * size);
}

void *realloc(void *block, size_t size)
{
    return with_stack_written(__libc_realloc(block, size), size);
}
