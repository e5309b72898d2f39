/* Which functions only pass an allocation on, so that a stack begins at their caller. */
#ifndef MP_SYMBOLS_WRAPPERS_H
#define MP_SYMBOLS_WRAPPERS_H

#include <stdbool.h>

struct mp_source_frame;
struct mp_wrappers;

/* The built-in wrappers and those matching `globs`, which is comma-separated or NULL. Safe to share. */
struct mp_wrappers *mp_wrappers_new(const char *globs);
void mp_wrappers_free(struct mp_wrappers *wrappers);

/* `frame` is as mp_module_resolve gives it, and may have no name. */
bool mp_wrappers_match_frame(const struct mp_wrappers *wrappers, const struct mp_source_frame *frame);

/*
 * Whether it is one of the allocators that are known by name, such as palloc, or matches the user's globs.
 * The unnamed functions of the same module between such a one and malloc are wrappers too.
 */
bool mp_wrappers_covers_callees(const struct mp_wrappers *wrappers, const struct mp_source_frame *frame);

/*
 * As mp_wrappers_match_frame for a symbol, mostly without demangling it. It is false for a standard library's
 * trampolines (the caller of a std::function or a thread's body), whose machine code is often the user's,
 * inlined.
 */
bool mp_wrappers_match_symbol(const struct mp_wrappers *wrappers, const char *symbol);

#endif
