/*
 * The blocks of allocators that the shim knows only by a signature. Nobody promises that their frees are
 * seen, or that they are not built on malloc, so nothing that they do is a problem.
 *
 * Those that --track names have tracked blocks. Such a block also ends when its memory goes to another of its
 * pool, or back to the heap or the system. The program's own malloc or operator new has heap blocks, unless
 * it only hands out parts of other heap blocks, which count already.
 */
#ifndef MP_LEDGER_HOOKED_BLOCKS_H
#define MP_LEDGER_HOOKED_BLOCKS_H

#include "core/collector/ledger/heap.h"

void mp_hooked_blocks_free(struct mp_hooked_blocks *hooked);

/* For an MP_NOTE_LINKED_ALLOCATOR. */
void mp_hooked_blocks_learn(struct mp_process *process, uint64_t facts, const char *name);

/* For an MP_RECORD_TRACK_ALLOC that does not come from memprof_track_alloc. */
void mp_hooked_blocks_allocate(struct mp_heap *heap, const struct mp_event *event);

/* For the notes from MP_NOTE_HOOKED_FREE to MP_NOTE_HOOKED_RESIZED. */
void mp_hooked_blocks_release(struct mp_heap *heap, struct mp_thread *thread, const struct mp_note *note,
                              uint64_t time_ns);

#endif
