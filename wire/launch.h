/* Starts the collector as a process that the program cannot see, holding nothing of the program's. */
#ifndef MP_WIRE_LAUNCH_H
#define MP_WIRE_LAUNCH_H

#include "wire/handshake.h"

/*
 * Starts the collector that lies beside `shim_path`, to record the process `pid`. It reads its options from
 * the MEMPROF_* variables in `environ`; `program` and `pid` fill %e and %p. Returns a connection to greet it
 * on, or -1 with one line in `message`.
 */
int mp_launch(const char *shim_path, const char *program, pid_t pid, char message[MP_MESSAGE_BYTES]);

#endif
