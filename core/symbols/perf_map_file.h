/* Follows a process's /tmp/perf-PID.map, which may appear late, grow, or be written anew. Thread-safe. */
#ifndef MP_SYMBOLS_PERF_MAP_FILE_H
#define MP_SYMBOLS_PERF_MAP_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mp_perf_map_file;

/*
 * A process that is already gone is taken to have been ours, and to have begun after `earliest_ns` (epoch).
 */
struct mp_perf_map_file *mp_perf_map_file_open(pid_t pid, int64_t earliest_ns);
void mp_perf_map_file_free(struct mp_perf_map_file *file);

bool mp_perf_map_file_exists(struct mp_perf_map_file *file);

/* Reads what is new first. NULL if the address has no name; a name lives as long as `file`. */
const char *mp_perf_map_file_find(struct mp_perf_map_file *file, uint64_t address);

/* Whether another process now has the pid. */
bool mp_perf_map_file_pid_reused(const struct mp_perf_map_file *file);

/* If the process is gone, reads the rest, gives up all descriptors and returns true. */
bool mp_perf_map_file_finish_if_ended(struct mp_perf_map_file *file);

#endif
