#include "preload/session/pending_mappings.h"

#include <stdatomic.h>

enum { MAX_PENDING = 1024 };
enum { EMPTY, IN_USE, FILLED };

static struct pending_change {
    _Atomic int state;
    struct mp_mapping_change change;
    const void *caller; /* NULL for the shim's own memory */
} pending[MAX_PENDING];
static _Atomic size_t pending_end, filled_count;

bool mp_pending_mappings_missed;

void mp_pending_mappings_add(struct mp_mapping_change change, const void *caller)
{
    for (size_t i = 0; i < MAX_PENDING; i++) {
        struct pending_change *entry = &pending[i];
        int expected = EMPTY;
        if (!atomic_compare_exchange_strong(&entry->state, &expected, IN_USE))
            continue;
        entry->change = change;
        entry->caller = caller;
        for (size_t end = pending_end; end <= i;)
            if (atomic_compare_exchange_weak(&pending_end, &end, i + 1))
                break;
        filled_count++;
        entry->state = FILLED;
        return;
    }
    mp_pending_mappings_missed |= caller != NULL;
}

void mp_pending_mappings_add_own(const void *address, size_t size_bytes, enum mp_mapping_kind kind)
{
    mp_pending_mappings_add((struct mp_mapping_change){MP_NOTE_MAP, kind, (uintptr_t)address, size_bytes, 0},
                            NULL);
}

bool mp_pending_mappings_take(struct mp_mapping_change *change, const void **caller)
{
    for (struct pending_change *entry = pending; filled_count && entry < pending + pending_end; entry++) {
        int expected = FILLED;
        if (!atomic_compare_exchange_strong(&entry->state, &expected, IN_USE))
            continue;
        *change = entry->change;
        *caller = entry->caller;
        entry->state = EMPTY;
        filled_count--;
        return true;
    }
    return false;
}
