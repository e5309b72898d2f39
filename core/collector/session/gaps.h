/* Tells the capture of what the shim could not record. */
#ifndef MP_SESSION_GAPS_H
#define MP_SESSION_GAPS_H

#include "core/collector/intake/timebase.h"
#include "core/collector/ledger/ledger.h"
#include "wire/control.h"

/* Call it before each pass, so that the ledger knows of a gap before it sees what came after. */
void mp_gaps_report(struct mp_control *control, const struct mp_timebase *timebase, struct mp_ledger *ledger,
                    struct mp_problems *problems);

#endif
