/* A process's mappings, as /proc shows them. */
#ifndef MP_COLLECTOR_MAPS_H
#define MP_COLLECTOR_MAPS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mp_mapping {
    uint64_t start, end, offset, inode;
    bool readable, writable, executable, shared, deleted;
    char *path; /* empty when anonymous */
};

/* An array of struct mp_mapping in order of address; empty if they may not be read. */
GArray *mp_maps_read(pid_t pid);

/*
 * The same, but any beyond that address may be missing or cut short. New libraries lie lowest, so finding one
 * takes little time however many there are.
 */
GArray *mp_maps_read_up_to(pid_t pid, uint64_t address);

/* Not the stack, nor the memory below the program break. */
bool mp_mapping_is_anonymous(const struct mp_mapping *mapping);

/* The memory that the process shares with the collector. */
bool mp_mapping_is_memprofs(const struct mp_mapping *mapping);

/* From MAP_SHARED with MAP_ANONYMOUS, or from shmat. */
bool mp_mapping_is_shared_anonymous(const struct mp_mapping *mapping);

/* False for memprof's, for read-only files and for devices. */
bool mp_mapping_may_hold_pointers(const struct mp_mapping *mapping);

/* NULL if nothing is mapped there. */
const struct mp_mapping *mp_maps_find(const GArray *maps, uint64_t address);

#endif
