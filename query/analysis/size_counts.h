/* How often each size of block occurs, or any other weight that it has. */
#ifndef MP_ANALYSIS_SIZE_COUNTS_H
#define MP_ANALYSIS_SIZE_COUNTS_H

#include <stdint.h>

typedef struct mp_size_counts mp_size_counts;

mp_size_counts *mp_size_counts_new(void);
void mp_size_counts_free(mp_size_counts *counts);

void mp_size_counts_add(mp_size_counts *counts, int64_t size, int64_t count);

/* Both give a size, or 0 if there is none. */
int64_t mp_size_counts_percentile(const mp_size_counts *counts, int percent);
int64_t mp_size_counts_commonest(const mp_size_counts *counts);

#endif
