/*
 * The pool scopes that are open. Those of a thread or fiber are a chain of records in a table of the process,
 * so that a scope can be told from any other when it ends: out of turn, or on another thread.
 */
#ifndef MP_PRELOAD_RECORDING_POOL_SCOPES_H
#define MP_PRELOAD_RECORDING_POOL_SCOPES_H

#include <stdbool.h>
#include <stdint.h>

/* The name id of the thread's pool scope, or 0. */
extern __thread uint32_t mp_pool_scope;

/* As memprof_pool_enter and memprof_pool_leave. */
uint32_t mp_pool_scopes_enter(const char *pool);
void mp_pool_scopes_leave(uint32_t token);

/* Whether the process has ever entered one. */
bool mp_pool_scopes_are_used(void);

/* The thread's scopes in one word, which is 0 if it has none. */
uint64_t mp_pool_scopes_save(void);

/* They take the place of the thread's. Those of an earlier recording count as none. */
void mp_pool_scopes_restore(uint64_t saved);

/* Ends those that the thread has entered since it had these. */
void mp_pool_scopes_go_back(uint64_t saved);

/* Drops those of the thread's scopes that other threads have ended. Call whenever the epoch changes. */
void mp_pool_scopes_refresh(void);

#endif
