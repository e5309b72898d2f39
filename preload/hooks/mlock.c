/*
 * mlockall refuses if the whole address space exceeds `ulimit -l`, and otherwise makes all of it resident.
 * memprof's part is larger than the usual limit, so the program's mappings are locked one by one instead.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/session/dynamic.h"
#include "preload/session/own_memory.h"
#include "preload/session/process.h"
#include "preload/session/real.h"
#include "preload/session/startup.h"

enum { MAPS_LINE_BYTES = 128 };

struct locking {
    struct mp_span shim;
    enum { MEASURING, LOCKING } pass;
    int flags;
    uint64_t program_bytes;
};

static int kernel_mlockall(int flags)
{
    return (int)syscall(SYS_mlockall, flags);
}

static struct mp_span find_shim(void)
{
    struct dl_find_object shim = mp_dynamic_object_at(_DYNAMIC);
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    return (struct mp_span){(uintptr_t)shim.dlfo_map_start,
                            ((uintptr_t)shim.dlfo_map_end + page_bytes - 1) & -page_bytes};
}

static void visit(struct locking *locking, uintptr_t start, uintptr_t end, bool is_ours)
{
    if (locking->pass == MEASURING)
        locking->program_bytes += is_ours ? 0 : end - start;
    else if (is_ours)
        syscall(SYS_munlock, start, end - start);
    else /* Like mlockall, this ignores that some pages cannot be made resident. */
        syscall(SYS_mlock2, start, end - start, locking->flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
}

/* The kernel joins neighbouring mappings, so one line may hold both the program's memory and ours. */
static void visit_parts(struct locking *locking, uintptr_t start, uintptr_t end)
{
    while (start < end) {
        struct mp_span own = mp_own_memory_after(start);
        if (locking->shim.end > start && locking->shim.end < own.end)
            own = locking->shim;
        bool is_ours = own.start <= start;
        uintptr_t edge = is_ours ? own.end : own.start, part_end = edge < end ? edge : end;
        visit(locking, start, part_end, is_ours);
        start = part_end;
    }
}

static uintptr_t read_hexadecimal(const char **text)
{
    uintptr_t number = 0;
    for (; **text && **text != '-' && **text != ' '; ++*text)
        number = number << 4 | (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    *text += **text != '\0';
    return number;
}

static void visit_line(struct locking *locking, const char *line)
{
    uintptr_t start = read_hexadecimal(&line), end = read_hexadecimal(&line);
    if (strstr(line, " /memfd:memprof"))
        visit(locking, start, end, true);
    else if (!strstr(line, " [vsyscall]"))
        visit_parts(locking, start, end);
}

static void visit_mappings(struct locking *locking, int maps_fd)
{
    char buffer[512], line[MAPS_LINE_BYTES];
    size_t length = 0;
    syscall(SYS_lseek, maps_fd, 0, SEEK_SET);
    for (long count; (count = syscall(SYS_read, maps_fd, buffer, sizeof buffer)) > 0;) {
        for (const char *at = buffer; at < buffer + count; at++) {
            if (*at == '\n') {
                line[length] = '\0';
                visit_line(locking, line);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = *at;
            }
        }
    }
}

static int lock_programs_part(int flags, int maps_fd, bool was_future_locked)
{
    struct locking locking = {.shim = find_shim(), .flags = flags};
    visit_mappings(&locking, maps_fd);
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    /* Over the limit, the kernel refuses as it would without us, unless the program is privileged. */
    int result = locking.program_bytes > limit.rlim_cur ? kernel_mlockall(flags | MCL_ONFAULT) : 0;
    if (result == 0 && flags & MCL_FUTURE)
        result = kernel_mlockall(flags & ~MCL_CURRENT);
    else if (result == 0 && was_future_locked)
        syscall(SYS_munlockall);
    locking.pass = LOCKING;
    if (result == 0)
        visit_mappings(&locking, maps_fd);
    return result;
}

MP_EXPORT int mlockall(int flags)
{
    mp_startup();
    bool was_future_locked = mp_own_memory_must_unlock;
    if (flags & MCL_FUTURE)
        mp_own_memory_must_unlock = true;
    if (!(flags & MCL_CURRENT) || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
        return kernel_mlockall(flags);
    /* A filter that the program has set itself may kill for the other calls, so they are the last resort. */
    if (mp_process_is_sandboxed && kernel_mlockall(flags) == 0)
        return 0;

    struct mp_internal_section section = mp_internal_begin();
    int maps_fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    int result = maps_fd < 0 ? kernel_mlockall(flags) : lock_programs_part(flags, maps_fd, was_future_locked);
    if (result != 0)
        section.saved_errno = errno;
    if (maps_fd >= 0)
        syscall(SYS_close, maps_fd);
    mp_internal_end(&section);
    return result;
}
