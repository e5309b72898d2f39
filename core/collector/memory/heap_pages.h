/*
 * Which of a process's resident pages are its allocator's, and how much of them is live blocks. A page is the
 * allocator's if a block lies there or once did. Any other is in use by somebody who was not seen.
 */
#ifndef MP_MEMORY_HEAP_PAGES_H
#define MP_MEMORY_HEAP_PAGES_H

#include "core/collector/heap/blocks.h"
#include "core/collector/memory/rss_reading.h"

/* A process's heap. What it points to lasts as long as the process. */
struct mp_heap_view {
    struct mp_blocks *blocks;
    const int64_t *held_bytes; /* in `blocks` */
    const bool *has_gaps;      /* some allocations were not recorded */

    /* Of the blocks that it still holds of its parent's, as in struct mp_inheritance. */
    const int64_t *inherited_bytes, *inherited_count;
    const GPtrArray *inherited_tables;
    const bool *is_partial;
};

struct mp_heap_pages *mp_heap_pages_new(struct mp_heap_view heap, bool is_glibc);
void mp_heap_pages_leave_glibc(struct mp_heap_pages *pages);
void mp_heap_pages_free(struct mp_heap_pages *pages);

/* Where a heap lay at a fork. */
struct mp_heap_outline {
    GArray *used; /* a set of addresses, not sorted */
};

struct mp_heap_outline mp_heap_pages_outline(const struct mp_heap_pages *parent);
void mp_heap_outline_clear(struct mp_heap_outline *outline);

/* Takes over the outline, and leaves it cleared. */
void mp_heap_pages_inherit(struct mp_heap_pages *child, struct mp_heap_outline *outline);

struct mp_heap_residence {
    uint64_t absent_bytes;     /* of live blocks */
    uint64_t raw_mapped_bytes; /* of the reading's other_bytes: mapped by a bare system call */
    uint64_t unseen_bytes;     /* of the rest: the allocator's pages where no recorded block has been */
    uint64_t most_bytes;       /* that recorded blocks can have made resident at any one time; -1 with gaps */
};

/* `is_still`: nothing has been allocated or freed since the reading began. */
struct mp_heap_residence mp_heap_pages_weigh(struct mp_heap_pages *pages,
                                             const struct mp_rss_reading *reading, bool is_still);

#endif
