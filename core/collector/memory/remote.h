/* Another process's memory and page tables. */
#ifndef MP_COLLECTOR_REMOTE_H
#define MP_COLLECTOR_REMOTE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mp_span {
    uint64_t start, end;
};

/* In bytes. */
struct mp_footprint {
    uint64_t resident, anonymous, peak, swapped;
};

struct mp_remote {
    pid_t tid; /* a thread that has not ended, as the first may have */
    int pagemap_fd;
    int error; /* the errno that stopped all reading, or 0 */
    uint64_t page_bytes;
    struct mp_footprint footprint; /* when it was opened */
};

/* False if the process is gone. Close it either way. */
bool mp_remote_open(struct mp_remote *remote, pid_t pid);
void mp_remote_close(struct mp_remote *remote);

/* Pages that cannot be read come out as zeros. */
void mp_remote_read(struct mp_remote *remote, uint64_t address, void *buffer, size_t size_bytes);

enum mp_page_choice {
    MP_PAGES_USED,     /* resident or swapped out */
    MP_PAGES_UNSHARED, /* of those, not the ones still shared with a parent or a child */
};

/* Appends the chosen parts of `span` to an array of struct mp_span: all of it, if the kernel does not say. */
void mp_remote_find_pages(struct mp_remote *remote, struct mp_span span, enum mp_page_choice choice,
                          GArray *parts);

struct mp_residence {
    uint64_t private_bytes, backed_bytes; /* the latter by a file or shared memory */
};

/* Adds the resident pages that start in `span`. */
void mp_remote_count_pages(struct mp_remote *remote, struct mp_span span, struct mp_residence *sum);

#endif
