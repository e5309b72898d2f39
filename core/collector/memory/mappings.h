/* What a process has mapped by itself, and what the shim has mapped in it. None of it is heap. */
#ifndef MP_MEMORY_MAPPINGS_H
#define MP_MEMORY_MAPPINGS_H

#include "core/collector/intake/event.h"
#include "core/collector/memory/mapping_sites.h"
#include "core/collector/memory/remote.h"

/* Addresses that one call mapped, and that have not been unmapped since. */
struct mp_mapped_range {
    struct mp_span span;
    enum mp_mapping_kind kind;
    uint64_t stamp;
    struct mp_mapping_account *account; /* NULL for the shim's memory and what was inherited */
    uint64_t resident_bytes;            /* in a copy that has been measured */
};

struct mp_mappings *mp_mappings_new(struct mp_mapping_sites *sites, uint32_t process_id);

/* The process has ended. */
void mp_mappings_end(struct mp_mappings *mappings, uint64_t time_ns);

/* Applies MP_NOTE_MAP or MP_NOTE_UNMAP. The thread keeps `moving_kind` between the halves of an mremap. */
void mp_mappings_apply(struct mp_mappings *mappings, const struct mp_note *note,
                       enum mp_mapping_kind *moving_kind, uint64_t time_ns);

/* The most that was mapped of that kind at one time, resident or not. */
uint64_t mp_mappings_peak_bytes(const struct mp_mappings *mappings, enum mp_mapping_kind kind);

/* An array of struct mp_mapped_range in order of address. */
GArray *mp_mappings_copy(const struct mp_mappings *mappings);

/* Both take such a copy: the parent's at a fork, or this process's own with resident_bytes filled in. */
void mp_mappings_inherit(struct mp_mappings *mappings, const GArray *ranges, uint64_t time_ns);
void mp_mappings_set_resident(struct mp_mappings *mappings, const GArray *ranges, uint64_t time_ns);

#endif
