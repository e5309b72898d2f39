#include "core/collector/memory/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/collector/system/tasks.h"

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_BACKED (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

enum { BATCH_PAGES = 2048, FIRST_BATCH_PAGES = 256 };

static uint64_t status_bytes(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) * 1024 : 0;
}

static bool use_thread(struct mp_remote *remote, pid_t tid)
{
    g_autofree char *status = mp_tasks_read(tid, tid, "status");
    if (!status || !strstr(status, "\nVmRSS:"))
        return false;
    remote->tid = tid;
    remote->footprint =
        (struct mp_footprint){status_bytes(status, "\nVmRSS:"), status_bytes(status, "\nRssAnon:"),
                              status_bytes(status, "\nVmHWM:"), status_bytes(status, "\nVmSwap:")};
    g_autofree char *pagemap = g_strdup_printf("/proc/%d/pagemap", tid);
    remote->pagemap_fd = open(pagemap, O_RDONLY | O_CLOEXEC);
    return true;
}

bool mp_remote_open(struct mp_remote *remote, pid_t pid)
{
    *remote = (struct mp_remote){.pagemap_fd = -1, .page_bytes = (uint64_t)getpagesize()};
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
}

void mp_remote_read(struct mp_remote *remote, uint64_t address, void *buffer, size_t size_bytes)
{
    size_t done = 0;
    while (done < size_bytes && !remote->error) {
        struct iovec ours = {(char *)buffer + done, size_bytes - done};
        struct iovec theirs = {(void *)(address + done), ours.iov_len};
        ssize_t count = process_vm_readv(remote->tid, &ours, 1, &theirs, 1, 0);
        if (count <= 0 && errno == EFAULT) {
            count = (ssize_t)MIN(ours.iov_len, remote->page_bytes - (address + done) % remote->page_bytes);
            memset(ours.iov_base, 0, (size_t)count);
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
 * take seconds. Kernels before 6.7 lack PAGEMAP_SCAN, as do the headers of their time.
 */
static uint64_t skip_unused(const struct mp_remote *remote, uint64_t page, uint64_t end_page)
{
    enum { IS_PRESENT = 1 << 3, IS_SWAPPED = 1 << 4 };
    uint64_t region[3];
    struct {
        uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
        uint64_t inverted, all_of, any_of, returned;
    } scan = {.size = sizeof scan,
              .start = page * remote->page_bytes,
              .end = end_page * remote->page_bytes,
              .regions = (uintptr_t)region,
              .region_count = 1,
              .max_pages = 1,
              .any_of = IS_PRESENT | IS_SWAPPED};
    int found = ioctl(remote->pagemap_fd, _IOWR('f', 16, scan), &scan);
    return found < 0 ? page : found ? region[0] / remote->page_bytes : end_page;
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

static void count_page(void *context, uint64_t address, uint64_t entry)
{
    (void)address;
    uint64_t *pages = context;
    if (entry & PAGE_PRESENT)
        pages[(entry & PAGE_BACKED) != 0]++;
}

void mp_remote_count_pages(struct mp_remote *remote, struct mp_span span, struct mp_residence *sum)
{
    uint64_t pages[2] = {0};
    each_used_page(remote, page_at_or_after(remote, span.start), page_at_or_after(remote, span.end),
                   count_page, pages);
    sum->private_bytes += pages[0] * remote->page_bytes;
    sum->backed_bytes += pages[1] * remote->page_bytes;
}
