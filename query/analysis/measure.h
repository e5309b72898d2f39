/* What sites can be ranked by. */
#ifndef MP_ANALYSIS_MEASURE_H
#define MP_ANALYSIS_MEASURE_H

#include "query/text/units.h"

/* A window chooses blocks by the time of their allocation, except where noted. */
enum mp_measure {
    MP_MEASURE_BYTES,    /* bytes allocated */
    MP_MEASURE_COUNT,    /* allocations */
    MP_MEASURE_LIVE,     /* unfreed bytes of the processes that have is_live */
    MP_MEASURE_UNFREED,  /* bytes never freed, by any process */
    MP_MEASURE_LOST,     /* bytes lost, directly or indirectly */
    MP_MEASURE_LEAKED,   /* unfreed bytes that are lost or of unknown kind */
    MP_MEASURE_PEAK,     /* bytes held at the moment that mp_peak_find gives */
    MP_MEASURE_FREED,    /* bytes freed in the window, whenever they were allocated */
    MP_MEASURE_RETAINED, /* bytes allocated in the window and not freed in it */
    MP_MEASURE_CPU,      /* CPU samples */
};

#define MP_MEASURE_NAMES "bytes, count, live, unfreed, lost, leaked, peak, freed, retained or cpu"

/* One of MP_MEASURE_NAMES, or total for bytes. */
bool mp_measure_parse(const char *name, enum mp_measure *measure, GError **error);
const char *mp_measure_name(enum mp_measure measure);
bool mp_measure_is_bytes(enum mp_measure measure);

/* What follows a figure in a sentence: "never freed", "CPU samples". */
const char *mp_measure_meaning(enum mp_measure measure);

/* What to call a column of its values: bytes, count or samples. */
const char *mp_measure_column(enum mp_measure measure);

/* A value of the measure as people read it. */
struct mp_quantity mp_measure_quantity(enum mp_measure measure, int64_t value);

#endif
