/* The suppressions that a program carries for LeakSanitizer, in a function __lsan_default_suppressions. */
#ifndef MP_PRELOAD_RECORDING_BUILT_IN_SUPPRESSIONS_H
#define MP_PRELOAD_RECORDING_BUILT_IN_SUPPRESSIONS_H

/*
 * Looks in the executable, once for a process image. It asks the collector, so do it at the start:
 * then neither a fork nor a child has to wait.
 */
void mp_built_in_suppressions_find(void);

/* The same for a library that is being loaded, in which `address` lies. */
void mp_built_in_suppressions_find_in_library(void *address);

/* Calls the function, if there is one. It needs an internal section. */
const char *mp_built_in_suppressions_text(void);

/*
 * Calls the function and sends its text. That waits for the exit, as it may need the program's constructors.
 */
void mp_built_in_suppressions_send(void);

#endif
