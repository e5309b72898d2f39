/* Pointers that the kernel keeps for a process and gives back later: the data of epoll, timers' values, and
 * what it has written to a pipe of its own.
 */
#ifndef MP_SCAN_KERNEL_ROOTS_H
#define MP_SCAN_KERNEL_ROOTS_H

#include <glib.h>
#include <sys/types.h>

/* An array of uint64_t. `tid` is that of any thread that has not ended. */
GArray *mp_kernel_roots_read(pid_t tid);

#endif
