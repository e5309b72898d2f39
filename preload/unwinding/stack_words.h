/*
 * Proof that a stack is unchanged. A walk depends only on the stack frame that it begins with and on the
 * words that it reads. If those still have their values, a new walk would find the same. Comparing them is
 * many times faster than walking, in which each load waits for the one before.
 */
#ifndef MP_PRELOAD_UNWINDING_STACK_WORDS_H
#define MP_PRELOAD_UNWINDING_STACK_WORDS_H

#include "wire/arch.h"

struct mp_stack_word {
    const uintptr_t *address;
    uintptr_t value;
};

enum { MP_WORDS_AT_ONCE = 4 };

/*
 * The last of the words from `first` to `end` that has changed, or NULL. It takes MP_WORDS_AT_ONCE at a time,
 * so it may run on into those before `first`. With the outermost word first, it reads only what a walk would.
 */
MP_INLINE const struct mp_stack_word *mp_stack_words_find_change(const struct mp_stack_word *first,
                                                                 const struct mp_stack_word *end)
{
    for (; end > first; end -= MP_WORDS_AT_ONCE) {
#pragma GCC unroll 4
        for (int i = 1; i <= MP_WORDS_AT_ONCE; i++)
            if (MP_UNLIKELY(*end[-i].address != end[-i].value))
                return end - i;
    }
    return NULL;
}

#endif
