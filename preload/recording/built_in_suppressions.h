/* The suppressions that a program carries for LeakSanitizer, in a function __lsan_default_suppressions. */
#ifndef MP_PRELOAD_RECORDING_BUILT_IN_SUPPRESSIONS_H
#define MP_PRELOAD_RECORDING_BUILT_IN_SUPPRESSIONS_H

/*
 * The search of the executable at the start will pass on its function, if it has one. Without that search, as
 * after an attach, the collector is asked at the exit.
 */
void mp_built_in_suppressions_expect(void);
void mp_built_in_suppressions_take(void *function);

/* Looks in a library that is being loaded, in which `address` lies. */
void mp_built_in_suppressions_find_in_library(void *address);

/* Calls the function, if there is one. It needs an internal section. */
const char *mp_built_in_suppressions_text(void);

/*
 * Calls the function and sends its text. That waits for the exit, as it may need the program's constructors.
 */
void mp_built_in_suppressions_send(void);

#endif
