/* What a seccomp filter would do to a system call, worked out from its program. */
#ifndef MP_WIRE_FILTER_H
#define MP_WIRE_FILTER_H

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>

enum mp_filter_outcome { MP_FILTER_ALLOWS, MP_FILTER_FAILS, MP_FILTER_MAY_KILL };

/* The program need not be one that the kernel would accept. */
enum mp_filter_outcome mp_filter_apply(const struct sock_filter *program, size_t length, long number,
                                       const uint64_t arguments[6]);

#endif
