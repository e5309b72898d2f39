/* Telling the collector that this process ends, and waiting until it has seen what it needs. */
#ifndef MP_PRELOAD_RECORDING_ENDING_H
#define MP_PRELOAD_RECORDING_ENDING_H

#include <stdbool.h>
#include <ucontext.h>

/* False in the child of a vfork, which shares its parent's memory. */
bool mp_is_recorded_process(void);

/* One thread gets past these three, with its signals blocked. Any other sleeps until the process is gone. */
void mp_ending_report_exit(int code);

/* These two need next to no stack, and do nothing unless the process is recorded. */
void mp_ending_report_raw_exit(int code);
void mp_ending_report_signal(int number, const ucontext_t *context);

#endif
