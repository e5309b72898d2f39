/* What the scan at exit and a snapshot have in common: a job made out of the ledger, and the steps to run it.
 */
#ifndef MP_LEDGER_LEAK_SCAN_H
#define MP_LEDGER_LEAK_SCAN_H

#include "core/collector/intake/modules.h"
#include "core/collector/ledger/heap.h"
#include "core/collector/scan/relay.h"
#include "core/collector/scan/scan.h"

/* What all scans of a capture use. */
struct mp_scans {
    struct mp_relay *relay;
    struct mp_heap *heap;
    struct mp_groups *groups;
    const struct mp_stack_tree *tree;
    const struct mp_resolver *resolver;
    struct mp_modules *modules;
    int64_t snapshot_count;
    uint64_t paused_until_ns; /* 0 without a pause, and UINT64_MAX during one */
    bool has_lost_events;
};

/* It is the first member of what its steps are given. */
struct mp_leak_scan {
    struct mp_scans *scans;
    struct mp_frozen_process frozen;
    struct mp_scan_job job;
    struct mp_blocks *blocks;
    GArray *tracked;
    bool may_share_pages;

    struct mp_verdict *verdicts; /* as mp_scan_run gives them, or NULL */
    const char *failure;         /* likewise */
    struct mp_groups *groups;
    GArray *group_ids; /* as mp_groups_import gives them */

    uint32_t max_frames; /* of an account */
    uint32_t described;  /* of its accounts */
    mp_step *next;
};

/* At the moment of the freeze. The caller then gives it `blocks` and `job.inherited`. */
void mp_leak_scan_init(struct mp_leak_scan *scan, struct mp_scans *scans, const struct mp_process *process,
                       const struct mp_frozen_process *frozen);
void mp_leak_scan_destroy(struct mp_leak_scan *scan);

/* From the main thread. Sorts the blocks and describes their accounts; `next` then runs on a worker. */
void mp_leak_scan_prepare(struct mp_leak_scan *scan, mp_step *next);

/* On that worker, once `job.layout` is set. */
void mp_leak_scan_run(struct mp_leak_scan *scan);

/* Adds its groups to the capture's; `next` then runs on the main thread. */
void mp_leak_scan_import_groups(struct mp_leak_scan *scan, mp_step *next);

#endif
