/*
 * Changes to the address space that wait for a ring. The mmap hooks never start the shim, since their caller
 * may be an allocator that is starting up and holds its locks. Nothing here takes a lock.
 */
#ifndef MP_PRELOAD_SESSION_PENDING_MAPPINGS_H
#define MP_PRELOAD_SESSION_PENDING_MAPPINGS_H

#include "wire/notes.h"

struct mp_mapping_change {
    enum mp_note_kind note; /* MP_NOTE_MAP or MP_NOTE_UNMAP */
    enum mp_mapping_kind kind;
    uintptr_t address;
    size_t size_bytes;
    uint64_t stamp;
};

/* The program mapped more before the shim had started than there was room for. */
extern bool mp_pending_mappings_missed;

void mp_pending_mappings_add(struct mp_mapping_change change, const void *caller);

/* For memory of the shim's own, of kind MP_MAPPING_SHIM or MP_MAPPING_RINGS. Its caller is NULL. */
void mp_pending_mappings_add_own(const void *address, size_t size_bytes, enum mp_mapping_kind kind);

/* Removes one change. False if there is none. */
bool mp_pending_mappings_take(struct mp_mapping_change *change, const void **caller);

#endif
