/*
 * A scan is a chain of steps. Short ones need the ledger, and run on the main thread. Long ones get a thread
 * each, so that neither the main thread nor another scan waits for them. Each step starts the next.
 */
#ifndef MP_SCAN_RELAY_H
#define MP_SCAN_RELAY_H

#include "core/base/worker.h"

typedef void mp_step(void *data);

/* `spare` does the long steps when no thread can be started. `wake` is called when a short one is due. */
struct mp_relay *mp_relay_new(struct mp_worker *spare, void (*wake)(void *context), void *context);

/* Any thread may call these two. */
void mp_relay_to_main(struct mp_relay *relay, mp_step *step, void *data);
void mp_relay_to_worker(struct mp_relay *relay, mp_step *step, void *data);

/* Runs the short steps that are due. */
void mp_relay_poll(struct mp_relay *relay);

/* Runs all chains to their ends, for a main thread that has nothing else to do. */
void mp_relay_drain(struct mp_relay *relay);

#endif
