/* Budgets as users type them, and whether a capture keeps to them. */
#ifndef MP_ANALYSIS_BUDGETS_H
#define MP_ANALYSIS_BUDGETS_H

#include "query/analysis/totals.h"

enum mp_budget_kind {
    MP_BUDGET_LOST,            /* SIZE */
    MP_BUDGET_PEAK,            /* [POOL=]SIZE */
    MP_BUDGET_RSS,             /* SIZE */
    MP_BUDGET_TRACKED_UNFREED, /* [POOL=]SIZE */
    MP_BUDGET_FRAME_ALLOCS,    /* N */
    MP_BUDGET_FRAME_BYTES,     /* SIZE */
    MP_BUDGET_ZONE_ALLOCS,     /* ZONE=N */
    MP_BUDGET_ZONE_BYTES,      /* ZONE=SIZE */
    MP_BUDGET_RETAINED,        /* [HOLDER=]SIZE */
    MP_BUDGET_TYPE,            /* TYPE=SIZE */
    MP_BUDGET_GROWTH,          /* [MEASURE=]AMOUNT, or a percentage */
    MP_BUDGET_KINDS,
};

struct mp_check {
    const mp_scope *scope;
    const struct mp_criteria *criteria; /* from which the scope was made */
    const mp_scope *baseline;           /* NULL unless growth is judged */
    int64_t warm_up_frames;
    bool heap_only; /* budgets may pass although memory is known to lie elsewhere */
};

struct mp_budget_result {
    char *subject; /* what was measured: "peak of pool image" */
    char *detail;  /* or NULL */
    char *doubt;   /* why a budget that looks kept may not be, or NULL */
    bool is_bytes;
    int64_t limit, actual;
    GArray *culprits; /* struct mp_stack_total, largest first; NULL if the budget was kept */
    GArray *callers;  /* the same by whole stack, in any order; NULL for growth, which compares sites */
};

/* An empty GArray of struct mp_budget_result that owns what they point to. */
GArray *mp_budget_results_new(void);

/* Whether --snapshot and --since apply to it. */
bool mp_budget_reads_snapshots(enum mp_budget_kind kind);

/* Adds the results on one budget. It fails if the budget is wrong, or the capture is unfit to be judged. */
bool mp_budget_judge(const struct mp_check *check, enum mp_budget_kind kind, const char *text,
                     GArray *results, GError **error);

#endif
