/* Reporting that this process has blocks that no hook sees. */
#ifndef MP_PRELOAD_RECORDING_UNSEEN_H
#define MP_PRELOAD_RECORDING_UNSEEN_H

/* `how` completes "a library ...". */
void mp_unseen_library(const char *how, const char *path);

/* Reports an executable's own operator new, if it is certain that it cannot reach malloc. */
void mp_unseen_check_operator_new(void);

/* A child inherits such blocks, so it repeats its parent's reports. */
void mp_unseen_after_fork(void);

#endif
