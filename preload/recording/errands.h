/* The shim's side of wire/freeze.h. */
#ifndef MP_PRELOAD_RECORDING_ERRANDS_H
#define MP_PRELOAD_RECORDING_ERRANDS_H

#include "wire/freeze.h"

/* Says in the guide where the code and the errand are, if this processor has them. */
void mp_errands_describe(struct mp_freeze_guide *guide);

#endif
