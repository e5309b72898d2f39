/* The input is a perf map. Reading it in two parts, as a growing file is read, must lose no name. */
#include "core/symbols/perf_map.h"

#include <glib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct mp_perf_map *whole = mp_perf_map_new(), *grown = mp_perf_map_new();
    g_assert(mp_perf_map_add(whole, text, size) <= size);
    size_t done = mp_perf_map_add(grown, text, size / 2);
    mp_perf_map_add(grown, text + done, size - done);
    for (uint64_t address = UINT64_MAX - 0x10; address != 0x100; address++) {
        const char *name = mp_perf_map_find(whole, address);
        g_assert(!name || (*name && g_utf8_validate(name, -1, NULL) && mp_perf_map_find(grown, address)));
    }
    mp_perf_map_free(whole);
    mp_perf_map_free(grown);
    return 0;
}
