/* What a process has mapped by itself, and what the shim has mapped in it. None of it is heap. */
#ifndef MP_COLLECTOR_MAPPINGS_H
#define MP_COLLECTOR_MAPPINGS_H

#include "core/collector/ledger/processes.h"
#include "core/collector/memory/remote.h"

/* What is left of one call. */
struct mp_piece {
    struct mp_span span;
    enum mp_mapping_kind kind;
    uint64_t stamp;
    struct mp_mapping_site *site; /* NULL for the shim's memory and what was inherited */
    uint64_t resident_bytes;      /* in a copy that has been measured */
};

struct mp_mappings *mp_mappings_new(void);
void mp_mappings_free(struct mp_mappings *mappings);

void mp_mappings_map(struct mp_ledger *ledger, struct mp_thread *thread, const struct mp_note *note);
void mp_mappings_unmap(struct mp_thread *thread, const struct mp_note *note);

/* An array of struct mp_piece in order of address. */
GArray *mp_mappings_copy(const struct mp_mappings *mappings);

/* Both take such a copy: the parent's at a fork, or this process's own with resident_bytes filled in. */
void mp_mappings_inherit(struct mp_mappings *mappings, const GArray *pieces);
void mp_mappings_set_resident(struct mp_mappings *mappings, const GArray *pieces);

void mp_mappings_write(struct mp_ledger *ledger, const struct mp_process *process);

#endif
