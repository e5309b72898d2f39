/* Taking the shim back to how it was when it had just been loaded, as dlclose and dlopen would. */
#ifndef MP_PRELOAD_SESSION_RESET_H
#define MP_PRELOAD_SESSION_RESET_H

#include <stddef.h>

/* How much mp_reset_save needs. */
size_t mp_reset_saved_bytes(void);

/* Every static variable that starts as zero must still be zero, or be set again after each reset. */
void mp_reset_save(char *saved);

/* Unmaps the shim's private memory, and restores its static variables. No other thread may be inside it. */
void mp_reset(const char *saved);

#endif
