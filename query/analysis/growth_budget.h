/* --max-growth: the rise over a baseline. */
#ifndef MP_ANALYSIS_GROWTH_BUDGET_H
#define MP_ANALYSIS_GROWTH_BUDGET_H

#include "query/analysis/budget_parts.h"

void mp_budget_judge_growth(const struct mp_budget *budget, GError **error);

#endif
