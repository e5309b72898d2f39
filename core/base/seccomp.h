/*
 * memprof's processes inherit the seccomp filter of the service that they record. Such a filter often kills
 * for a system call that the service has no use for, and the only way to find out is to make the call.
 */
#ifndef MP_BASE_SECCOMP_H
#define MP_BASE_SECCOMP_H

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>

/*
 * Whether the call SYS_... would kill this process. It must be one of those listed in seccomp.c. If there is
 * a filter, the first question tries them all in a child, so ask it while a process can still be started.
 */
bool mp_seccomp_kills(long number);

/* `call`, which makes the system call `number`; or -1 and EPERM where that would be fatal. */
#define MP_UNLESS_FATAL(number, call) (mp_seccomp_kills(number) ? (errno = EPERM, -1) : (call))

/* Keeps this process from dumping core, as far as that can be done without prctl. */
void mp_limit_core_dumps(void);

#endif
