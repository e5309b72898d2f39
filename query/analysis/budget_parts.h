/* What the judges of all kinds of budget share. */
#ifndef MP_ANALYSIS_BUDGET_PARTS_H
#define MP_ANALYSIS_BUDGET_PARTS_H

#include "query/analysis/budgets.h"
#include "query/analysis/leaks.h"
#include "query/analysis/soundness.h"

/* One budget as it was typed. */
struct mp_budget {
    const struct mp_check *check;
    const char *name; /* what stood before the =, or NULL */
    const char *amount;
    enum mp_measure measure;
    GArray *results;
};

/* Takes `subject`. The result lasts until the next is added. */
struct mp_budget_result *mp_budget_add_result(const struct mp_budget *budget, char *subject);

/* Takes `doubt`, which may be NULL. Only the first is kept. */
void mp_budget_add_doubt(struct mp_budget_result *result, char *doubt);

enum mp_claim mp_budget_claim(const struct mp_budget *budget);

/* Stacks that were cut short of the function that --function names may belong in the figure. */
void mp_budget_doubt_cut_stacks(const struct mp_budget *budget, const mp_scope *scope,
                                struct mp_budget_result *result, GError **error);

/* Looks for reasons why the result's figure for `scope` may be too low. */
void mp_budget_doubt_figure(const struct mp_budget *budget, const mp_scope *scope,
                            struct mp_budget_result *result, GError **error);

bool mp_budget_parse_limit(const struct mp_budget *budget, int64_t *limit, GError **error);

/* What was lost and is not suppressed, by site. `*unknown` is set to why there may be more. */
GArray *mp_budget_lost_totals(const mp_scope *scope, const mp_leaks *leaks, char **unknown, GError **error);

/* As in `leaks`, a window asks for what it left behind at its end. */
enum mp_measure mp_budget_unfreed_measure(const mp_scope *scope);

#endif
