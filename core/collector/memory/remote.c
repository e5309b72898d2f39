#include "core/collector/memory/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/collector/system/access.h"
#include "core/collector/system/tasks.h"

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_BACKED (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

enum {
    BATCH_PAGES = 2048,
    FIRST_BATCH_PAGES = 256,
    BATCH_RUNS = 512,
    LARGE_MAPPING_BYTES = 1 << 20,
    SCAN_BATCH_PAGES = 16384, /* the program cannot map or unmap during one scan */
    MAX_READ_PAGES = 1 << 26, /* of a mapping whose entries have to be read one by one */
    LAG_BYTES = 1 << 20,      /* of the kernel's totals behind its page tables */
};

/* The ioctl PAGEMAP_SCAN. Kernels before 6.7 lack it, as do the headers of their time. */
struct page_scan {
    uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
};

struct page_run {
    uint64_t start, end, categories;
};

enum { IS_BACKED = 1 << 2, IS_PRESENT = 1 << 3, IS_SWAPPED = 1 << 4, IS_ZERO_PAGE = 1 << 5 };

#define SCAN_PAGES _IOWR('f', 16, struct page_scan)

struct mp_footprint mp_footprint_read(pid_t tid)
{
    g_autofree char *status = mp_tasks_read(tid, tid, "status");
    return (struct mp_footprint){.resident = mp_tasks_number(status, "\nVmRSS:", 10) * 1024,
                                 .anonymous = mp_tasks_number(status, "\nRssAnon:", 10) * 1024,
                                 .peak = mp_tasks_number(status, "\nVmHWM:", 10) * 1024,
                                 .swapped = mp_tasks_number(status, "\nVmSwap:", 10) * 1024,
                                 .thread_count = mp_tasks_number(status, "\nThreads:", 10)};
}

/* It is all zero if the process has gone. */
static void update_footprint(struct mp_remote *remote)
{
    remote->footprint = mp_footprint_read(remote->tid);
}

static bool use_thread(struct mp_remote *remote, pid_t tid)
{
    remote->tid = tid;
    update_footprint(remote);
    if (!remote->footprint.peak)
        return false;
    g_autofree char *pagemap = g_strdup_printf("/proc/%d/pagemap", tid);
    remote->pagemap_fd = open(pagemap, O_RDONLY | O_CLOEXEC);
    return true;
}

bool mp_remote_open(struct mp_remote *remote, pid_t pid)
{
    *remote = (struct mp_remote){.pagemap_fd = -1, .page_bytes = (uint64_t)getpagesize()};
    if (mp_access_why_no_proc()) {
        remote->error = ENOENT;
        return false;
    }
    if (use_thread(remote, pid))
        return true;
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    for (guint i = 0; i < tids->len; i++)
        if (use_thread(remote, g_array_index(tids, pid_t, i)))
            return true;
    remote->error = ESRCH;
    return false;
}

void mp_remote_close(struct mp_remote *remote)
{
    if (remote->pagemap_fd >= 0)
        close(remote->pagemap_fd);
    if (remote->keeps_sharing)
        close(remote->memory_fd);
}

void mp_remote_keep_sharing(struct mp_remote *remote)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", remote->tid);
    remote->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    remote->keeps_sharing = remote->memory_fd >= 0;
}

/* As process_vm_readv. */
static ssize_t read_some(const struct mp_remote *remote, uint64_t address, void *buffer, size_t size_bytes)
{
    struct iovec ours = {buffer, size_bytes}, theirs = {(void *)address, size_bytes};
    if (!remote->keeps_sharing)
        return MP_UNLESS_FATAL(SYS_process_vm_readv, process_vm_readv(remote->tid, &ours, 1, &theirs, 1, 0));
    ssize_t count = pread(remote->memory_fd, buffer, size_bytes, (off_t)address);
    if (count == 0)
        errno = ESRCH;
    else if (count < 0 && (errno == EIO || errno == EINVAL))
        errno = EFAULT;
    return count;
}

void mp_remote_read(struct mp_remote *remote, uint64_t address, void *buffer, size_t size_bytes)
{
    size_t done = 0;
    while (done < size_bytes && !remote->error) {
        ssize_t count = read_some(remote, address + done, (char *)buffer + done, size_bytes - done);
        if (count <= 0 && errno == EFAULT) {
            count =
                (ssize_t)MIN(size_bytes - done, remote->page_bytes - (address + done) % remote->page_bytes);
            memset((char *)buffer + done, 0, (size_t)count);
        } else if (count <= 0) {
            remote->error = errno;
            break;
        }
        done += (size_t)count;
    }
    memset((char *)buffer + done, 0, size_bytes - done);
}

/*
 * The first used page from `page` on. A reservation may span terabytes, and reading its empty entries would
 * take seconds.
 */
static uint64_t skip_unused(const struct mp_remote *remote, uint64_t page, uint64_t end_page)
{
    struct page_run run;
    struct page_scan scan = {.size = sizeof scan,
                             .start = page * remote->page_bytes,
                             .end = end_page * remote->page_bytes,
                             .runs = (uintptr_t)&run,
                             .run_count = 1,
                             .max_pages = 1,
                             .any_of = IS_PRESENT | IS_SWAPPED};
    int found = ioctl(remote->pagemap_fd, SCAN_PAGES, &scan);
    return found < 0 ? page : found ? run.start / remote->page_bytes : end_page;
}

typedef void page_visitor(void *context, uint64_t address, uint64_t entry);

/* Visits the used pages among those numbered. False if their entries cannot be read. */
static bool each_used_page(const struct mp_remote *remote, uint64_t page, uint64_t end_page,
                           page_visitor *visit, void *context)
{
    uint64_t entries[BATCH_PAGES];
    for (bool sparse = true; page < end_page;) {
        if (sparse && end_page - page > FIRST_BATCH_PAGES)
            page = skip_unused(remote, page, end_page);
        size_t count = MIN(end_page - page, (uint64_t)BATCH_PAGES), size_bytes = count * sizeof *entries;
        if (pread(remote->pagemap_fd, entries, size_bytes, (off_t)(page * sizeof *entries)) !=
            (ssize_t)size_bytes)
            return false;
        for (size_t i = 0; i < count; i++, page++) {
            sparse = !(entries[i] & (PAGE_PRESENT | PAGE_SWAPPED));
            if (!sparse)
                visit(context, page * remote->page_bytes, entries[i]);
        }
    }
    return true;
}

struct page_search {
    struct mp_span span;
    enum mp_page_choice choice;
    uint64_t page_bytes;
    GArray *parts;
};

static void add_page(void *context, uint64_t address, uint64_t entry)
{
    const struct page_search *search = context;
    if (search->choice == MP_PAGES_UNSHARED && !(entry & (PAGE_EXCLUSIVE | PAGE_SWAPPED | PAGE_BACKED)))
        return;
    struct mp_span part = {MAX(address, search->span.start),
                           MIN(address + search->page_bytes, search->span.end)};
    GArray *parts = search->parts;
    if (parts->len && g_array_index(parts, struct mp_span, parts->len - 1).end == part.start)
        g_array_index(parts, struct mp_span, parts->len - 1).end = part.end;
    else
        g_array_append_val(parts, part);
}

static uint64_t page_at_or_after(const struct mp_remote *remote, uint64_t address)
{
    return (address + remote->page_bytes - 1) / remote->page_bytes;
}

void mp_remote_find_pages(struct mp_remote *remote, struct mp_span span, enum mp_page_choice choice,
                          GArray *parts)
{
    struct page_search search = {span, choice, remote->page_bytes, parts};
    if (!each_used_page(remote, span.start / remote->page_bytes, page_at_or_after(remote, span.end), add_page,
                        &search))
        g_array_append_val(parts, span);
}

/* False if the kernel cannot scan. A page that was only read is the shared zero page, and not in RSS. */
static bool scan_span(const struct mp_remote *remote, struct mp_span span, bool may_be_backed,
                      struct mp_resident_pages pages)
{
    struct page_run runs[BATCH_RUNS];
    for (uint64_t start = span.start; start < span.end;) {
        struct page_scan scan = {.size = sizeof scan,
                                 .start = start,
                                 .end = span.end,
                                 .runs = (uintptr_t)runs,
                                 .run_count = BATCH_RUNS,
                                 .max_pages = SCAN_BATCH_PAGES,
                                 .inverted = IS_ZERO_PAGE,
                                 .all_of = IS_PRESENT | IS_ZERO_PAGE,
                                 .returned = may_be_backed ? IS_BACKED : 0};
        int count = ioctl(remote->pagemap_fd, SCAN_PAGES, &scan);
        if (count <= 0)
            return count == 0;
        for (int i = 0; i < count; i++)
            mp_address_set_add(runs[i].categories & IS_BACKED ? pages.backed : pages.anonymous,
                               (struct mp_span){runs[i].start, runs[i].end});
        start = MAX(scan.walk_end, runs[count - 1].end);
    }
    return true;
}

/* Asking whether a page is backed costs a cache miss, which large anonymous mappings are spared. */
static bool scan_resident(const struct mp_remote *remote, const struct mp_mapping *maps, guint count,
                          struct mp_resident_pages pages)
{
    uint64_t next = 0;
    for (const struct mp_mapping *mapping = maps; mapping != maps + count; mapping++) {
        if (mapping->inode || mapping->end - mapping->start < LARGE_MAPPING_BYTES)
            continue;
        if (!scan_span(remote, (struct mp_span){next, mapping->start}, true, pages) ||
            !scan_span(remote, (struct mp_span){mapping->start, mapping->end}, false, pages))
            return false;
        next = mapping->end;
    }
    return scan_span(remote, (struct mp_span){next, maps[count - 1].end}, true, pages);
}

struct resident_search {
    struct mp_resident_pages pages;
    GArray *shared; /* anonymous pages that are not its own alone */
    uint64_t page_bytes;
};

static void add_resident_page(void *context, uint64_t address, uint64_t entry)
{
    const struct resident_search *search = context;
    GArray *set = entry & PAGE_BACKED      ? search->pages.backed
                  : entry & PAGE_EXCLUSIVE ? search->pages.anonymous
                                           : search->shared;
    if (entry & PAGE_PRESENT)
        mp_address_set_add(set, (struct mp_span){address, address + search->page_bytes});
}

/* False if a mapping was too large to read to its end. */
static bool read_resident(const struct mp_remote *remote, const struct mp_mapping *maps, guint count,
                          bool readable, struct resident_search *search)
{
    bool is_whole = true;
    for (const struct mp_mapping *mapping = maps; mapping != maps + count; mapping++) {
        if (mapping->readable != readable)
            continue;
        uint64_t page = mapping->start / remote->page_bytes, end_page = mapping->end / remote->page_bytes;
        each_used_page(remote, page, MIN(end_page, page + MAX_READ_PAGES), add_resident_page, search);
        is_whole &= end_page - page <= MAX_READ_PAGES;
    }
    return is_whole;
}

static uint64_t unfound_bytes(const struct mp_remote *remote, struct mp_resident_pages pages)
{
    uint64_t found_bytes = mp_address_set_bytes(pages.anonymous), total_bytes = remote->footprint.anonymous;
    return found_bytes + LAG_BYTES < total_bytes ? total_bytes - found_bytes : 0;
}

/* For kernels without PAGEMAP_SCAN. False unless it saw every page. */
static bool read_all_resident(const struct mp_remote *remote, const struct mp_mapping *maps, guint count,
                              struct mp_resident_pages pages)
{
    g_array_set_size(pages.anonymous, 0);
    g_array_set_size(pages.backed, 0);
    g_autoptr(GArray) shared = mp_address_set_new();
    struct resident_search search = {pages, shared, remote->page_bytes};
    bool is_whole = read_resident(remote, maps, count, true, &search);
    /* The entries do not tell the zero page from a page shared since a fork, but the kernel's total does. */
    if (unfound_bytes(remote, pages))
        mp_address_set_add_all(pages.anonymous, shared);
    /* Protected mappings are mostly large and empty. */
    if (unfound_bytes(remote, pages))
        is_whole &= read_resident(remote, maps, count, false, &search);
    mp_address_set_sort(pages.anonymous);
    mp_address_set_sort(pages.backed);
    return is_whole;
}

/* A scan also passes through the gaps between mappings, where newer ones may lie by then. */
static void remove_gaps(GArray *pages, const struct mp_mapping *maps, guint count)
{
    g_autoptr(GArray) gaps = mp_address_set_new();
    for (guint i = 0; i < count; i++) {
        struct mp_span gap = {i ? maps[i - 1].end : 0, maps[i].start};
        if (gap.start < gap.end)
            mp_address_set_add(gaps, gap);
    }
    mp_address_set_remove(pages, gaps);
}

void mp_remote_find_resident(struct mp_remote *remote, const GArray *maps, struct mp_resident_pages pages)
{
    /* [vsyscall] lies among the kernel's addresses. */
    guint count = maps->len;
    while (count > 0 && g_array_index(maps, struct mp_mapping, count - 1).start > INT64_MAX)
        count--;
    const struct mp_mapping *first = (const void *)maps->data;
    bool is_whole = count > 0 && (scan_resident(remote, first, count, pages) ||
                                  read_all_resident(remote, first, count, pages));
    remove_gaps(pages.anonymous, first, count);
    update_footprint(remote);
    /* Such pages came or went during the search, and nothing tells whose they were. */
    uint64_t passing_bytes = is_whole && pages.anonymous->len ? unfound_bytes(remote, pages) : 0;
    remote->footprint.anonymous -= passing_bytes;
    remote->footprint.resident -= MIN(passing_bytes, remote->footprint.resident);
}
