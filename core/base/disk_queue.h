/* A queue of items of one size. Past a few megabytes, they wait in a file that has no name. */
#ifndef MP_BASE_DISK_QUEUE_H
#define MP_BASE_DISK_QUEUE_H

#include <stdbool.h>
#include <stddef.h>

/* The file goes in `folder`. If it cannot be made or written, the items stay in memory. */
struct mp_disk_queue *mp_disk_queue_new(size_t item_bytes, const char *folder);

void mp_disk_queue_push(struct mp_disk_queue *queue, const void *item);

/* The oldest item, which lasts until the next call of any function. NULL if there is none. */
const void *mp_disk_queue_peek(struct mp_disk_queue *queue);

/* Drops the item that mp_disk_queue_peek gave. */
void mp_disk_queue_pop(struct mp_disk_queue *queue);

#endif
