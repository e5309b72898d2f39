#include "preload/session/reset.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/session/dynamic.h"
#include "preload/session/own_memory.h"

/* The variables of one segment: first those with values from the file, then those that start as zero. */
struct variables {
    char *start, *zeros, *end;
};

enum { MAX_SEGMENTS = 4 };

static size_t find_variables(struct variables found[MAX_SEGMENTS])
{
    const struct link_map *shim = mp_dynamic_object_at(find_variables).dlfo_link_map;
    size_t segment_count, count = 0;
    const ElfW(Phdr) *segments = mp_dynamic_segments(shim, &segment_count);
    uintptr_t fixed_start = 0, fixed_end = 0;
    for (const ElfW(Phdr) *segment = segments; segment < segments + segment_count; segment++)
        if (segment->p_type == PT_GNU_RELRO)
            fixed_start = segment->p_vaddr, fixed_end = fixed_start + segment->p_memsz;
    for (const ElfW(Phdr) *segment = segments; segment < segments + segment_count; segment++) {
        uintptr_t start = segment->p_vaddr == fixed_start ? fixed_end : segment->p_vaddr;
        char *base = (char *)shim->l_addr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
            start <= segment->p_vaddr + segment->p_filesz && count < MAX_SEGMENTS)
            found[count++] = (struct variables){base + start, base + segment->p_vaddr + segment->p_filesz,
                                                base + segment->p_vaddr + segment->p_memsz};
    }
    return count;
}

size_t mp_reset_saved_bytes(void)
{
    struct variables all[MAX_SEGMENTS];
    size_t size_bytes = 0;
    for (size_t i = find_variables(all); i-- > 0;)
        size_bytes += (size_t)(all[i].zeros - all[i].start);
    return size_bytes;
}

void mp_reset_save(char *saved)
{
    struct variables all[MAX_SEGMENTS];
    for (size_t i = find_variables(all); i-- > 0;)
        saved = mempcpy(saved, all[i].start, (size_t)(all[i].zeros - all[i].start));
}

/* Whole pages go back to the system. */
static void zero(char *start, char *end)
{
    char *pages = start + (-(uintptr_t)start & ((uintptr_t)getpagesize() - 1));
    if (pages < end && syscall(SYS_madvise, pages, end - pages, MADV_DONTNEED) == 0)
        end = pages;
    memset(start, 0, (size_t)(end - start));
}

void mp_reset(const char *saved)
{
    for (struct mp_span range; (range = mp_own_memory_after(0)).end != UINTPTR_MAX;)
        mp_own_memory_unmap((void *)range.start, range.end - range.start);
    struct variables all[MAX_SEGMENTS];
    for (size_t i = find_variables(all); i-- > 0;) {
        memcpy(all[i].start, saved, (size_t)(all[i].zeros - all[i].start));
        saved += all[i].zeros - all[i].start;
        zero(all[i].zeros, all[i].end);
    }
}
