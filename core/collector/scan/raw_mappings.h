/*
 * Memory that the program mapped without the C library's mmap: by a raw system call, or through a second C
 * library. It is the anonymous memory that is left when all that has another owner is taken away.
 */
#ifndef MP_SCAN_RAW_MAPPINGS_H
#define MP_SCAN_RAW_MAPPINGS_H

#include "core/collector/scan/thread_roots.h"

/* An array of struct mp_span. */
GArray *mp_raw_mappings_find(const struct mp_block_index *index, const struct mp_thread_roots *threads);

/* Likewise, and merged: all memory in which the allocator may have blocks. It includes raw mappings. Leaving
 * out the allocator's bookkeeping, where that is recognized, takes a while. */
GArray *mp_raw_mappings_and_heaps(const struct mp_scan_job *job, const struct mp_thread_roots *threads,
                                  bool without_bookkeeping);

#endif
