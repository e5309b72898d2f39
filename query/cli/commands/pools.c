#include "query/cli/pool_rows.h"

static enum mp_status run_pools(const struct mp_invocation *call, GError **error)
{
    g_autoptr(mp_peaks) peaks = mp_peaks_find(call->scope, MP_PEAKS_OF_POOLS, error);
    g_autoptr(GArray) sites = NULL, pools = mp_pool_totals(call->scope, peaks, &sites, error);
    if (pools)
        mp_print_pools(call, pools);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_pools = {
    .name = "pools",
    .operands = "FILE",
    .summary = "Show live, peak and total memory for each pool",
    .description =
        "Live is what running processes hold, or in the end what the last process of each executable left.\n"
        "Unfreed is what all processes left. Each pool peaks at its own moment, so the peaks do not add up.",
    .example = "memprof pools app.db\nmemprof pools app.db --thread loader --frames 100-200",
    .traits = MP_ANALYSIS,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_pools,
};
