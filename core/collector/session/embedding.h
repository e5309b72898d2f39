/* --embed-source: stores the binaries and source files of all recorded frames in the capture. */
#ifndef MP_SESSION_EMBEDDING_H
#define MP_SESSION_EMBEDDING_H

#include "core/collector/problems.h"
#include "core/store/store.h"

/* Every address must have its names. */
void mp_embed_files(struct mp_store *store, const struct mp_resolver *resolver, struct mp_problems *problems,
                    uint64_t time_ns);

#endif
