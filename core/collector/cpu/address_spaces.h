/* What code each sampled process has mapped. It follows the kernel's records, so it holds at each sample. */
#ifndef MP_CPU_ADDRESS_SPACES_H
#define MP_CPU_ADDRESS_SPACES_H

#include "core/collector/cpu/perf_record.h"
#include "core/collector/intake/modules.h"

struct mp_address_spaces;

/* Begins with what `pid` has mapped now. */
struct mp_address_spaces *mp_address_spaces_new(struct mp_modules *modules, pid_t pid);

void mp_address_spaces_update(struct mp_address_spaces *spaces, const struct mp_perf_record *record);

struct mp_sampled_address {
    uint64_t frame;           /* the module and address, packed as in the ring */
    uint64_t address;         /* in the module */
    struct mp_module *tables; /* for unwinding; NULL if the file cannot be read */
};

/* False if the process has no code there. */
bool mp_address_spaces_find(struct mp_address_spaces *spaces, pid_t pid, uint64_t address,
                            struct mp_sampled_address *code);

#endif
