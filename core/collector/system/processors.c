#include "core/collector/system/processors.h"

#include <sched.h>

#include "core/base/seccomp.h"

void mp_leave_processor(int processor)
{
    cpu_set_t allowed;
    if (processor < 0 || processor != sched_getcpu() || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(processor, &others);
    if (CPU_COUNT(&others) &&
        MP_UNLESS_FATAL(SYS_sched_setaffinity, sched_setaffinity(0, sizeof others, &others)) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}
