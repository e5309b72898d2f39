#include "core/base/disk_queue.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/seccomp.h"

enum { PAGE_BYTES = 256 << 10, PAGES_IN_MEMORY = 32 };

struct page {
    char *items; /* NULL while they are in the file */
    off_t offset;
    size_t used_bytes;
};

struct mp_disk_queue {
    size_t item_bytes;
    int folder_fd;
    char *folder;
    struct mp_disk_queue_sizes sizes;
    GQueue pages;
    size_t taken_bytes; /* of the first page */
    int fd;
    off_t file_bytes;
};

struct mp_disk_queue *mp_disk_queue_new(size_t item_bytes, const char *folder)
{
    struct mp_disk_queue *queue = g_new(struct mp_disk_queue, 1);
    *queue = (struct mp_disk_queue){
        .item_bytes = item_bytes, .folder_fd = AT_FDCWD, .folder = g_strdup(folder), .fd = -1};
    return queue;
}

static void free_page(void *page)
{
    g_free(((struct page *)page)->items);
    g_free(page);
}

static void close_file(struct mp_disk_queue *queue)
{
    if (queue->fd >= 0)
        close(queue->fd);
    queue->fd = -1;
    queue->file_bytes = 0;
}

void mp_disk_queue_free(struct mp_disk_queue *queue)
{
    g_queue_clear_full(&queue->pages, free_page);
    close_file(queue);
    g_free(queue->folder);
    g_free(queue);
}

void mp_disk_queue_set_folder(struct mp_disk_queue *queue, int folder_fd)
{
    queue->folder_fd = folder_fd;
}

struct mp_disk_queue_sizes mp_disk_queue_sizes(const struct mp_disk_queue *queue)
{
    return queue->sizes;
}

/* Not every file system has O_TMPFILE. */
static int open_nameless_file(const struct mp_disk_queue *queue)
{
    g_autofree char *path = g_strdup_printf("%s/.memprof-%08x", queue->folder, g_random_int());
    int fd = openat(queue->folder_fd, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        unlinkat(queue->folder_fd, path, 0);
    return fd;
}

static void write_out(struct mp_disk_queue *queue, struct page *page)
{
    if (queue->fd < 0)
        queue->fd = open_nameless_file(queue);
    if (pwrite(queue->fd, page->items, page->used_bytes, queue->file_bytes) != (ssize_t)page->used_bytes)
        return;
    g_clear_pointer(&page->items, g_free);
    page->offset = queue->file_bytes;
    queue->file_bytes += PAGE_BYTES;
    queue->sizes.disk_bytes += page->used_bytes;
}

static void read_back(struct mp_disk_queue *queue, struct page *page)
{
    page->items = g_malloc(PAGE_BYTES);
    if (pread(queue->fd, page->items, page->used_bytes, page->offset) != (ssize_t)page->used_bytes)
        g_error("cannot read back a temporary file in %s", queue->folder);
    queue->sizes.disk_bytes -= page->used_bytes;
    if (!mp_seccomp_kills(SYS_fallocate))
        fallocate(queue->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, page->offset, PAGE_BYTES);
}

/* One with room for an item. */
static struct page *last_page(struct mp_disk_queue *queue)
{
    struct page *last = queue->pages.tail ? queue->pages.tail->data : NULL;
    if (!last || last->used_bytes + queue->item_bytes > PAGE_BYTES) {
        if (last && queue->pages.length > PAGES_IN_MEMORY && queue->folder_fd != -1)
            write_out(queue, last);
        last = g_new(struct page, 1);
        *last = (struct page){.items = g_malloc(PAGE_BYTES)};
        g_queue_push_tail(&queue->pages, last);
    }
    return last;
}

static void *extend(struct mp_disk_queue *queue, struct page *last, size_t size)
{
    last->used_bytes += size;
    queue->sizes.bytes += size;
    return last->items + last->used_bytes - size;
}

void *mp_disk_queue_push(struct mp_disk_queue *queue)
{
    return extend(queue, last_page(queue), queue->item_bytes);
}

void mp_disk_queue_write(struct mp_disk_queue *queue, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        struct page *last = last_page(queue);
        step = MIN(size - done, PAGE_BYTES - last->used_bytes);
        memcpy(extend(queue, last, step), (const char *)bytes + done, step);
    }
}

const void *mp_disk_queue_peek(struct mp_disk_queue *queue)
{
    struct page *first = queue->pages.head ? queue->pages.head->data : NULL;
    if (!first || !first->used_bytes)
        return NULL;
    if (!first->items)
        read_back(queue, first);
    return first->items + queue->taken_bytes;
}

/* No more than the first page has. */
static void drop(struct mp_disk_queue *queue, size_t size)
{
    struct page *first = queue->pages.head->data;
    queue->sizes.bytes -= size;
    if ((queue->taken_bytes += size) < first->used_bytes)
        return;
    queue->taken_bytes = 0;
    if (queue->pages.length > 1) {
        free_page(g_queue_pop_head(&queue->pages));
    } else {
        /* The queue is often empty, and keeps its one page. */
        first->used_bytes = 0;
        close_file(queue);
    }
}

void mp_disk_queue_pop(struct mp_disk_queue *queue)
{
    drop(queue, queue->item_bytes);
}

void mp_disk_queue_read(struct mp_disk_queue *queue, void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        const void *next = mp_disk_queue_peek(queue);
        g_assert(next);
        const struct page *first = queue->pages.head->data;
        step = MIN(size - done, first->used_bytes - queue->taken_bytes);
        memcpy((char *)bytes + done, next, step);
        drop(queue, step);
    }
}
