/* What start-up calls in the other files of hooks. */
#ifndef MP_PRELOAD_HOOKS_RESOLVE_H
#define MP_PRELOAD_HOOKS_RESOLVE_H

#include <link.h>
#include <linux/filter.h>

#include "wire/control.h"

/*
 * Each file of hooks looks up its real functions, and does no more: the caller may be a sanitizer that is
 * starting, whose versions of the C library's functions do not work yet.
 */
void mp_hooks_malloc_resolve(void);
void mp_hooks_new_resolve(void);
void mp_hooks_jemalloc_resolve(void);
void mp_hooks_exec_resolve(void);
void mp_hooks_loader_resolve(void);
void mp_hooks_mmap_resolve(void);
void mp_hooks_prctl_resolve(void);
void mp_hooks_signals_resolve(void);
void mp_hooks_stack_switching_resolve(void);
void mp_api_resolve(void);
void mp_exit_resolve(void);

/* All of those. */
void mp_resolve_all(void);

/* Greets the collector and starts to record. The arguments and the result are those of mp_process_enter. */
struct mp_control *mp_begin_recording(int connection, const char *name, uint64_t *inodes,
                                      char message[MP_MESSAGE_BYTES]);

/* Makes the shim do without the calls for which a new seccomp filter would kill. */
void mp_hooks_before_filter(const struct sock_fprog *filter);

/* Around a fork. */
void mp_fork_prepare(void);
void mp_fork_in_parent(void);
void mp_fork_in_child(void);

/* Whether it was the collector that had the shim loaded. If so, the shim then stands by for its steps. */
bool mp_attach_is_loader(void);
void mp_attach_stand_by(void);

bool mp_hooks_new_is_standard_library(const struct link_map *module);

enum { MP_OPERATOR_FORMS = 20 };
extern const char *const mp_hooks_new_symbols[MP_OPERATOR_FORMS];
void mp_hooks_malloc_begin_recording(void);
void mp_hooks_stack_switching_begin_recording(void);
void mp_exit_install(void);
void mp_hooks_go_exit_begin(void);

/* Fatal signals are handled between these two, where that is harmless. A forked child begins anew. */
void mp_hooks_signals_begin(void);
void mp_hooks_signals_end(void);

#endif
