/* The GPU entries of struct memprof_api. They hand out numbers; the collector does the rest. */
#ifndef MP_PRELOAD_HOOKS_API_GPU_H
#define MP_PRELOAD_HOOKS_API_GPU_H

#include <memprof.h>

memprof_gpu mp_api_gpu_create(const char *name, double tick_ns, uint32_t valid_bits);
void mp_api_gpu_name(memprof_gpu gpu, const char *name, size_t length);
void mp_api_gpu_calibrate(memprof_gpu gpu, uint64_t ticks, uint64_t monotonic_ns);
memprof_gpu_zone mp_api_gpu_begin(memprof_gpu gpu, const void *stream, const char *name, uint32_t color);
void mp_api_gpu_end(memprof_gpu_zone zone);
void mp_api_gpu_times(memprof_gpu_zone zone, uint64_t start_ticks, uint64_t end_ticks);
void mp_api_gpu_drop(memprof_gpu_zone zone);

void mp_api_gpu_create_numbered(memprof_gpu gpu, const char *name, double tick_ns);
void mp_api_gpu_query_begin(memprof_gpu gpu, uint32_t query, uint32_t site);
void mp_api_gpu_query_end(memprof_gpu gpu, uint32_t query);
void mp_api_gpu_query_time(memprof_gpu gpu, uint32_t query, uint64_t ticks);

#endif
