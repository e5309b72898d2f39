/* Keeps the walks of all threads out of memory that a system call is about to make unreadable. */
#ifndef MP_PRELOAD_HOOKS_PROTECTION_H
#define MP_PRELOAD_HOOKS_PROTECTION_H

#include "preload/unwinding/revocation.h"

/* Call it just before that system call, with its first arguments, and mp_revocation_end just after. */
struct mp_revocation mp_protection_before(long number, const uintptr_t arguments[static 4]);

/* Has the value of `call`, which makes that system call. */
#define MP_REVOKING(call, number, ...) \
    __extension__({ \
        struct mp_revocation revocation_ = mp_protection_before(number, (const uintptr_t[4]){__VA_ARGS__}); \
        __auto_type result_ = call; \
        mp_revocation_end(&revocation_); \
        result_; \
    })

/* Looks up the real functions. */
void mp_hooks_protection_resolve(void);

#endif
