/*
 * Taking back exported functions that the program must not find. The symbol is hidden from later look-ups,
 * and what the loader has already bound to it is bound to the next definition, or to NULL.
 */
#ifndef MP_PRELOAD_HOOKS_WITHDRAWAL_H
#define MP_PRELOAD_HOOKS_WITHDRAWAL_H

/*
 * Withdraws the hooks of functions that this process lacks, such as mallocx without jemalloc. Otherwise a
 * weak reference would find them, and so would a plug-in that brings the real ones. It acts only once, and
 * needs no start-up.
 */
void mp_withdrawal_of_hooks(void);

/* Withdraws the allocator's own strdup and the like, which bypass malloc. */
void mp_withdrawal_of_shortcuts(void);

#endif
