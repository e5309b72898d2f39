/* Reading zone times and pool totals back, as an on-screen overlay would. Without memprof there are none. */
#include <inttypes.h>
#include <memprof.h>
#include <stdio.h>

#include "engine.h"

enum { ROWS = 32 };

void overlay_log(void)
{
    MEMPROF_ZONE("overlay");
    memprof_zone_times zones[ROWS];
    const size_t zone_count = memprof_read_zones(zones, ROWS);
    for (size_t i = 0; i < zone_count && i < ROWS; i++)
        printf("zone %-18s %7.3f ms in the last frame, %6" PRIu64 " calls so far\n", zones[i].name,
               (double)zones[i].frame_total_ns / 1e6, zones[i].calls);

    memprof_pool_totals pools[ROWS];
    const size_t pool_count = memprof_read_pools(pools, ROWS);
    for (size_t i = 0; i < pool_count && i < ROWS; i++)
        printf("pool %-18s %7" PRIu64 " KiB live\n", pools[i].name, pools[i].live_bytes / 1024);
}
