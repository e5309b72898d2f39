/* The names and colours of spans, each kept once. */
#ifndef MP_ANALYSIS_LABELS_H
#define MP_ANALYSIS_LABELS_H

#include <glib.h>
#include <stdint.h>

struct mp_label {
    const char *name;
    int64_t color; /* negative if there is none */
};

typedef struct mp_labels mp_labels;

mp_labels *mp_labels_new(void);
void mp_labels_free(mp_labels *labels);

/* A negative length means up to the NUL. */
uint32_t mp_labels_intern(mp_labels *labels, const char *name, gssize length, int64_t color);
const struct mp_label *mp_labels_get(const mp_labels *labels, uint32_t label);

#endif
