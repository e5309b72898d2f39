/*
 * A preload, to be listed after the shim, that writes each allocation's stack to $REFERENCE_STACKS as plain
 * libunwind sees it: one line of module:address words, innermost first.
 */
#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <fcntl.h>
#include <libunwind.h>
#include <link.h>

#include "common.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static void *with_stack_written(void *block)
{
    static int output = -1;
    static char line[1 << 16];
    if (!block || !environ)
        return block;
    int saved_errno = errno;
    if (output < 0)
        output = open(keep(getenv("REFERENCE_STACKS")), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    void *frames[256];
    int depth = unw_backtrace(frames, 256), length = 0;
    for (int i = 0; i < depth; i++) {
        struct dl_find_object object;
        if (_dl_find_object(frames[i], &object) != 0)
            break;
        const struct link_map *map = object.dlfo_link_map;
        length += sprintf(line + length, "%s:%lu ", map->l_name, (uintptr_t)frames[i] - 1 - map->l_addr);
    }
    line[length++] = '\n';
    CHECK(write(output, line, length) == length);
    errno = saved_errno;
    return block;
}

void *malloc(size_t size)
{
    return with_stack_written(__libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return with_stack_written(__libc_calloc(count, size));
}

void *realloc(void *block, size_t size)
{
    return with_stack_written(__libc_realloc(block, size));
}
