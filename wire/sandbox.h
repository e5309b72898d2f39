/*
 * What the seccomp filter that the first process has inherited lets memprof do in it. A filter may kill for a
 * call, so a child tries them first.
 */
#ifndef MP_WIRE_SANDBOX_H
#define MP_WIRE_SANDBOX_H

#include <linux/filter.h>
#include <stdbool.h>

struct mp_sandbox {
    bool allows_prctl, allows_close_range;
    const char *against_recording; /* NULL, or why no process can be recorded */
    const char *against_joining;   /* the same for a program that is exec'd */
};

/* The first call tries. Where no child can be started, prctl and close_range count as forbidden. */
const struct mp_sandbox *mp_sandbox(void);

/* Whether a filter that the program is about to add would kill a program that is exec'd and joins. */
bool mp_sandbox_bars_joining(const struct sock_fprog *filter);

#endif
