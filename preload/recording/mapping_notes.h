/* Telling the collector what is mapped. Both functions write into a ring that has been entered. */
#ifndef MP_PRELOAD_RECORDING_MAPPING_NOTES_H
#define MP_PRELOAD_RECORDING_MAPPING_NOTES_H

#include "preload/recording/thread.h"
#include "preload/session/pending_mappings.h"

void mp_mapping_notes_write(struct mp_thread_state *thread, struct mp_mapping_change change,
                            struct mp_unwind_frame frame);

/* Writes one of the pending changes. False if there is none. */
bool mp_mapping_notes_write_pending(struct mp_thread_state *thread);

/* What `*pages` has, after mapping private memory for it if that is NULL. The thread is not in a hook. */
void *mp_mapping_notes_map_once(void *_Atomic *pages, size_t size_bytes);

#endif
