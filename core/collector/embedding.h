#ifndef MP_COLLECTOR_EMBEDDING_H
#define MP_COLLECTOR_EMBEDDING_H

#include "core/collector/ledger/ledger.h"

/* --embed-source: stores the binaries and source files of all recorded frames in the capture. */
void mp_embed_files(struct mp_ledger *ledger, uint64_t time_ns);

#endif
