/* A queue of items of one size. Past a few megabytes, they wait in a file that has no name. */
#ifndef MP_BASE_DISK_QUEUE_H
#define MP_BASE_DISK_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The file goes in `folder`. If it cannot be made or written, the items stay in memory. */
struct mp_disk_queue *mp_disk_queue_new(size_t item_bytes, const char *folder);
void mp_disk_queue_free(struct mp_disk_queue *queue);

/*
 * From now on `folder` is relative to this open one, which must stay open during each push or write. With -1,
 * new items stay in memory.
 */
void mp_disk_queue_set_folder(struct mp_disk_queue *queue, int folder_fd);

struct mp_disk_queue_sizes {
    uint64_t bytes, disk_bytes; /* of all items, and of those in the file */
};

struct mp_disk_queue_sizes mp_disk_queue_sizes(const struct mp_disk_queue *queue);

/* Gives the room of a new item, to be filled before any other call. */
void *mp_disk_queue_push(struct mp_disk_queue *queue);

/* The oldest item, which lasts until the next call of any function. NULL if there is none. */
const void *mp_disk_queue_peek(struct mp_disk_queue *queue);

/* Drops the item that mp_disk_queue_peek gave. */
void mp_disk_queue_pop(struct mp_disk_queue *queue);

/* For a queue of single bytes: many at once. Those to be read must be there. */
void mp_disk_queue_write(struct mp_disk_queue *queue, const void *bytes, size_t size);
void mp_disk_queue_read(struct mp_disk_queue *queue, void *bytes, size_t size);

#endif
