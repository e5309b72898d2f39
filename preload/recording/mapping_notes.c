#include "preload/recording/mapping_notes.h"

#include <sys/mman.h>

#include "preload/recording/note.h"
#include "preload/recording/stack.h"
#include "preload/session/own_memory.h"
#include "preload/session/real.h"

void mp_mapping_notes_write(struct mp_thread_state *thread, struct mp_mapping_change change,
                            struct mp_unwind_frame frame)
{
    uint64_t slot = 0;
    if (change.note == MP_NOTE_MAP && change.kind < MP_MAPPING_SHIM)
        slot = mp_stack_slot(thread, frame, mp_tags(0, MP_ENTRY_NONE));
    uint64_t stamp = change.stamp ? change.stamp : mp_order_stamp(thread);
    uint64_t kind_and_slot = (uint64_t)change.kind << MP_SLOT_BITS | slot;
    mp_note_write(thread, change.note, MP_VALUES(change.address, change.size_bytes, stamp, kind_and_slot),
                  NULL, 0);
}

bool mp_mapping_notes_write_pending(struct mp_thread_state *thread)
{
    struct mp_mapping_change change;
    const void *caller;
    if (!mp_pending_mappings_take(&change, &caller))
        return false;
    if (!caller || mp_real.is_libc || !mp_is_allocator_code(caller))
        mp_mapping_notes_write(thread, change, (struct mp_unwind_frame){.ip = (uintptr_t)caller});
    return true;
}

void *mp_mapping_notes_map_once(void *_Atomic *pages, size_t size_bytes)
{
    if (MP_LIKELY(*pages))
        return *pages;
    struct mp_internal_section section = mp_internal_begin();
    void *none = NULL, *mapped = mp_own_memory_map(size_bytes);
    bool is_first = mapped && atomic_compare_exchange_strong(pages, &none, mapped);
    /* Huge pages would make resident the many parts that are never touched. */
    if (is_first)
        madvise(mapped, size_bytes, MADV_NOHUGEPAGE);
    else if (mapped)
        mp_own_memory_unmap(mapped, size_bytes);
    mp_internal_end(&section);
    if (is_first)
        mp_note(MP_TO_NAME, MP_NOTE_MAP,
                MP_VALUES((uintptr_t)mapped, size_bytes, mp_order_fenced_stamp(),
                          (uint64_t)MP_MAPPING_SHIM << MP_SLOT_BITS),
                NULL, 0);
    return *pages;
}
