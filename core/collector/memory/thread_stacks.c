/*
 * glibc keeps a thread's descriptor at the top of its stack, and gives the kernel an address in it: that of
 * the list of robust mutexes. Further on are the start and the size of the stack. Their offset differs
 * between versions, but no other two neighbouring words describe whole pages that end just above the
 * descriptor.
 */
#include "core/collector/memory/thread_stacks.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/collector/system/tasks.h"

enum { DESCRIPTOR_WORDS = 256, MAX_BYTES_ABOVE = 64 << 10 };

/* Where the process's memory may not be read: all of the descriptor's mapping that lies below it. */
static struct mp_span guess_stack(const mp_layout *layout, uint64_t head)
{
    const struct mp_mapping *mapping = mp_maps_find(layout->maps, head);
    if (!mapping || !mp_mapping_is_anonymous(mapping))
        return (struct mp_span){0};
    return (struct mp_span){mapping->start, (head | (layout->remote.page_bytes - 1)) + 1};
}

static struct mp_span find_stack(mp_layout *layout, pid_t tid)
{
    struct mp_remote *remote = &layout->remote;
    uint64_t head = 0, words[DESCRIPTOR_WORDS];
    size_t head_bytes;
    if (MP_UNLESS_FATAL(SYS_get_robust_list, syscall(SYS_get_robust_list, tid, &head, &head_bytes)) != 0 ||
        !head)
        return (struct mp_span){0};
    mp_remote_read(remote, head, words, sizeof words);
    if (remote->error && tid != remote->tid)
        return guess_stack(layout, head);
    for (size_t i = 0; i + 1 < DESCRIPTOR_WORDS; i++) {
        struct mp_span stack = {words[i], words[i] + words[i + 1]};
        if (stack.start && stack.start % remote->page_bytes == 0 && stack.start < head && head < stack.end &&
            stack.end - head <= MAX_BYTES_ABOVE)
            return stack;
    }
    return (struct mp_span){0};
}

void mp_thread_stacks_find(mp_layout *layout, GArray *stacks)
{
    if (layout->remote.footprint.thread_count < 2)
        return;
    g_autoptr(GArray) tids = mp_tasks_list(layout->remote.tid);
    for (guint i = 0; i < tids->len; i++)
        mp_address_set_add(stacks, find_stack(layout, g_array_index(tids, pid_t, i)));
}
