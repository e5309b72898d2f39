#include "core/base/disk_queue.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

enum { PAGE_BYTES = 256 << 10, PAGES_IN_MEMORY = 32 };

struct page {
    char *items; /* NULL while they are in the file */
    off_t offset;
    size_t used_bytes;
};

struct mp_disk_queue {
    size_t item_bytes;
    char *folder;
    GQueue pages;
    size_t taken_bytes; /* of the first page */
    int fd;
    off_t file_bytes;
};

struct mp_disk_queue *mp_disk_queue_new(size_t item_bytes, const char *folder)
{
    struct mp_disk_queue *queue = g_new(struct mp_disk_queue, 1);
    *queue = (struct mp_disk_queue){.item_bytes = item_bytes, .folder = g_strdup(folder), .fd = -1};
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

static void write_out(struct mp_disk_queue *queue, struct page *page)
{
    if (queue->fd < 0)
        queue->fd = open(queue->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (pwrite(queue->fd, page->items, page->used_bytes, queue->file_bytes) != (ssize_t)page->used_bytes)
        return;
    g_clear_pointer(&page->items, g_free);
    page->offset = queue->file_bytes;
    queue->file_bytes += PAGE_BYTES;
}

static void read_back(const struct mp_disk_queue *queue, struct page *page)
{
    page->items = g_malloc(PAGE_BYTES);
    if (pread(queue->fd, page->items, page->used_bytes, page->offset) != (ssize_t)page->used_bytes)
        g_error("cannot read back a temporary file in %s", queue->folder);
    fallocate(queue->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, page->offset, PAGE_BYTES);
}

void mp_disk_queue_push(struct mp_disk_queue *queue, const void *item)
{
    struct page *last = queue->pages.tail ? queue->pages.tail->data : NULL;
    if (!last || last->used_bytes + queue->item_bytes > PAGE_BYTES) {
        if (last && queue->pages.length > PAGES_IN_MEMORY)
            write_out(queue, last);
        last = g_new(struct page, 1);
        *last = (struct page){.items = g_malloc(PAGE_BYTES)};
        g_queue_push_tail(&queue->pages, last);
    }
    memcpy(last->items + last->used_bytes, item, queue->item_bytes);
    last->used_bytes += queue->item_bytes;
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

void mp_disk_queue_pop(struct mp_disk_queue *queue)
{
    struct page *first = queue->pages.head->data;
    if ((queue->taken_bytes += queue->item_bytes) < first->used_bytes)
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
