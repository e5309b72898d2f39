/* Another process's memory and page tables. */
#ifndef MP_COLLECTOR_REMOTE_H
#define MP_COLLECTOR_REMOTE_H

#include "core/collector/address_set.h"
#include "core/collector/system/maps.h"

struct mp_footprint {
    uint64_t resident, anonymous, peak, swapped; /* in bytes */
    uint64_t thread_count;
};

/* Zeroed if the thread is gone. */
struct mp_footprint mp_footprint_read(pid_t tid);

struct mp_remote {
    pid_t tid; /* a thread that has not ended, as the first may have */
    int pagemap_fd, memory_fd;
    bool keeps_sharing; /* only then is there a memory_fd */
    _Atomic int error;  /* the errno that stopped all reading, or 0 */
    uint64_t page_bytes;
    struct mp_footprint footprint; /* when it was opened, or updated */
};

/* False if the process is gone. Close it either way. */
bool mp_remote_open(struct mp_remote *remote, pid_t pid);
void mp_remote_close(struct mp_remote *remote);

/*
 * The fastest way to read a page gives the process a copy of its own, if it has shared that since a fork.
 * After this call, reads leave such pages shared.
 */
void mp_remote_keep_sharing(struct mp_remote *remote);

/* Pages that cannot be read come out as zeros. Several threads may read at once. */
void mp_remote_read(struct mp_remote *remote, uint64_t address, void *buffer, size_t size_bytes);

enum mp_page_choice {
    MP_PAGES_USED,     /* resident or swapped out */
    MP_PAGES_UNSHARED, /* of those, not the ones still shared with a parent or a child */
};

/* Appends the chosen parts of `span` to an array of struct mp_span: all of it, if the kernel does not say. */
void mp_remote_find_pages(struct mp_remote *remote, struct mp_span span, enum mp_page_choice choice,
                          GArray *parts);

/* Two sets of addresses. */
struct mp_resident_pages {
    GArray *anonymous;
    GArray *backed; /* by a file or shared memory */
};

/*
 * Fills the sets with the pages that count towards RSS, and updates the footprint to agree with them. `maps`
 * is from mp_maps_read.
 */
void mp_remote_find_resident(struct mp_remote *remote, const GArray *maps, struct mp_resident_pages pages);

#endif
