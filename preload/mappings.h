/* Telling the collector what is mapped: by the program, and by the shim itself. */
#ifndef MP_PRELOAD_MAPPINGS_H
#define MP_PRELOAD_MAPPINGS_H

#include "preload/process.h"

/* The program mapped more before the shim had started than could be remembered. */
extern bool mp_mappings_missed;

void mp_mappings_resolve(void);

/* Remembers memory of the shim's own, of kind MP_MAPPING_SHIM or MP_MAPPING_RINGS. It takes no lock. */
void mp_mappings_own(const void *address, size_t size_bytes, enum mp_mapping_kind kind);

/* Writes one thing that was remembered into a ring that has been entered. False if there is none. */
bool mp_mappings_write_remembered(struct mp_thread *thread);

#endif
