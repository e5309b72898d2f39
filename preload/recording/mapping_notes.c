#include "preload/recording/mapping_notes.h"

#include "preload/recording/note.h"
#include "preload/recording/stack.h"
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
