/* Reserve rings, for a thread whose own is full while the collector is away. See wire/ring.h. */
#ifndef MP_PRELOAD_RECORDING_RESERVE_H
#define MP_PRELOAD_RECORDING_RESERVE_H

#include "preload/recording/rings.h"

/* Moves the thread to a new reserve. False if there is none left. */
bool mp_reserve_take(struct mp_thread_state *thread);

/* Moves it back to its own ring, if it is in a reserve and the collector has emptied that ring. */
void mp_reserve_try_to_leave(struct mp_thread_state *thread);

#endif
