/* Sends each kind of note to the part of the ledger that it concerns. */
#ifndef MP_COLLECTOR_NOTES_H
#define MP_COLLECTOR_NOTES_H

#include "core/collector/ledger/ledger.h"

void mp_notes_apply(struct mp_ledger *ledger, struct mp_source *source, const struct mp_note *note,
                    uint64_t time_ns);

#endif
