/* The input is the length of a CIE in one byte, that CIE, and an FDE. */
#include "preload/unwinding/usual_steps.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { FDE_FUNCTION = 8 };
    if (!size || data[0] >= size)
        return 0;
    const uint8_t *fde = data + 1 + data[0];
    struct mp_unwind_entry entry = {.cie = {data + 1, fde}, .fde = {fde, data + size}};
    for (uintptr_t offset = 0; offset < 0x100; offset += 0x11) {
        union mp_unwind_step step;
        if (mp_usual_step_read(&entry, (uintptr_t)fde + FDE_FUNCTION + offset, &step) &&
            (step.kind != MP_STEP_UNTRIED || !step.return_slot || !step.fp_slot))
            abort();
    }
    return 0;
}
