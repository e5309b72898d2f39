/*
 * Peaks in a window, without a replay of all of it. The summary tier has the most that each pool held in each
 * interval, so only the highest interval and the two that the window cuts are replayed.
 */
#ifndef MP_ANALYSIS_WINDOW_PEAKS_H
#define MP_ANALYSIS_WINDOW_PEAKS_H

#include "query/analysis/peak.h"

struct mp_window_peak {
    int64_t pool_id; /* 0 for the heap; the collector's gauge must have counted just the chosen blocks */
    struct mp_peak peak;
    int64_t first_bytes, last_bytes; /* the most in the window's part of its first and its last interval */
};

/* Fills in a GArray of those. False if it takes a whole replay after all. */
bool mp_window_peaks_find(const mp_scope *scope, GArray *wanted, GError **error);

#endif
