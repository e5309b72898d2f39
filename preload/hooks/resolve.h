/* What start-up calls in the other files of hooks. */
#ifndef MP_PRELOAD_HOOKS_RESOLVE_H
#define MP_PRELOAD_HOOKS_RESOLVE_H

/* Each file of hooks looks up its real functions. */
void mp_hooks_malloc_resolve(void);
void mp_hooks_new_resolve(void);
void mp_hooks_jemalloc_resolve(void);
void mp_hooks_exec_resolve(void);
void mp_hooks_loader_resolve(void);
void mp_hooks_mmap_resolve(void);
void mp_hooks_prctl_resolve(void);
void mp_hooks_signals_resolve(void);
void mp_api_resolve(void);
void mp_exit_resolve(void);

void mp_hooks_malloc_begin_recording(void);
void mp_exit_install(void);
void mp_hooks_go_exit_begin(void);

/* Fatal signals are handled between these two, where that is harmless. A forked child begins anew. */
void mp_hooks_signals_begin(void);
void mp_hooks_signals_end(void);

#endif
