/* Steps through another process's stack frames by the unwind tables in its files. */
#ifndef MP_SCAN_REMOTE_UNWINDER_H
#define MP_SCAN_REMOTE_UNWINDER_H

#include "core/collector/memory/layout.h"

enum { MP_DWARF_REGISTERS = 32 };

struct mp_frame_registers {
    uint64_t values[MP_DWARF_REGISTERS]; /* by DWARF number; after a step, only the callee-saved ones count */
    uint64_t sp, pc;                     /* after a step, pc lies inside the call */
};

enum mp_unwound {
    MP_UNWOUND_NOTHING,
    MP_UNWOUND_CALL,   /* the registers are now the caller's */
    MP_UNWOUND_SIGNAL, /* they are unchanged: this is the kernel's frame for a signal handler */
};

struct mp_remote_unwinder *mp_remote_unwinder_new(mp_layout *layout);
void mp_remote_unwinder_free(struct mp_remote_unwinder *unwinder);

enum mp_unwound mp_remote_unwinder_step(struct mp_remote_unwinder *unwinder,
                                        struct mp_frame_registers *frame);

#endif
