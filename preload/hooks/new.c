/*
 * All twenty forms of operator new and delete. Where the next definition would only call the allocator, the
 * shim calls it instead, because some allocators' operators bypass malloc. Where the program has replaced any
 * operator, the standard ones must go on calling the replacement, so the shim passes the call on untouched.
 * After an attach an allocator's own operators are always called, since it may check that each block is freed
 * as it was made.
 */
#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "preload/hooks/hook.h"
#include "preload/hooks/resolve.h"
#include "preload/session/detours.h"
#include "preload/session/dynamic.h"

/* Each form's symbol and entry point. The aligned ones have the alignment as their second argument. */
#define NEW_FORMS(X) \
    X(_Znwm, MP_ENTRY_NEW) \
    X(_Znam, MP_ENTRY_NEW_ARRAY) \
    X(_ZnwmRKSt9nothrow_t, MP_ENTRY_NEW_NOTHROW) \
    X(_ZnamRKSt9nothrow_t, MP_ENTRY_NEW_ARRAY_NOTHROW) \
    X(_ZnwmSt11align_val_t, MP_ENTRY_NEW_ALIGNED) \
    X(_ZnamSt11align_val_t, MP_ENTRY_NEW_ARRAY_ALIGNED) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, MP_ENTRY_NEW_ALIGNED_NOTHROW) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, MP_ENTRY_NEW_ARRAY_ALIGNED_NOTHROW)

#define DELETE_FORMS(X) \
    X(_ZdlPv, ) \
    X(_ZdaPv, ) \
    X(_ZdlPvm, ) \
    X(_ZdaPvm, ) \
    X(_ZdlPvRKSt9nothrow_t, ) \
    X(_ZdaPvRKSt9nothrow_t, ) \
    X(_ZdlPvSt11align_val_t, ) \
    X(_ZdaPvSt11align_val_t, ) \
    X(_ZdlPvmSt11align_val_t, ) \
    X(_ZdaPvmSt11align_val_t, ) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, ) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, )

#define AS_INDEX(symbol, entry) FORM##symbol,
#define AS_TEXT(symbol, entry) #symbol,

enum form { NEW_FORMS(AS_INDEX) DELETE_FORMS(AS_INDEX) FORM_COUNT };
const char *const mp_hooks_new_symbols[] = {NEW_FORMS(AS_TEXT) DELETE_FORMS(AS_TEXT)};

/* Every form has at most three arguments, all in registers, so one type serves to pass them on. */
typedef void *new_function(size_t, uintptr_t, uintptr_t);
typedef void delete_function(void *, uintptr_t, uintptr_t);

static void *next[FORM_COUNT];
static bool direct[FORM_COUNT];

bool mp_hooks_new_is_standard_library(const struct link_map *module)
{
    const char *path = module ? module->l_name : "";
    return strstr(path, "/libstdc++.so") || strstr(path, "/libc++.so") || strstr(path, "/libc++abi.so");
}

static bool is_standard_library(void *function)
{
    return mp_hooks_new_is_standard_library(
        mp_dynamic_object_at(mp_detours_function(function)).dlfo_link_map);
}

void mp_hooks_new_resolve(void)
{
    bool replaced = mp_real.replaced;
    for (int form = 0; form < FORM_COUNT; form++) {
        next[form] = mp_real_next(mp_hooks_new_symbols[form]);
        replaced |= mp_real_is_shadowed(mp_hooks_new_symbols[form]) ||
                    (next[form] && !mp_is_allocator_function(next[form]) && !is_standard_library(next[form]));
    }
    bool can_align = mp_is_allocator_function(mp_real.posix_memalign);
    for (int form = 0; form < FORM_COUNT; form++) {
        bool is_aligned_new = form >= FORM_ZnwmSt11align_val_t && form < FORM_ZdlPv;
        bool is_replaceable =
            next[form] && mp_is_allocator_function(next[form]) ? !mp_attach_state : !replaced;
        direct[form] =
            !next[form] || (!mp_real.is_sanitizer && is_replaceable && (can_align || !is_aligned_new));
    }
}

/* A C program may have loaded the C++ library since, and privately. */
static new_function *next_new(enum form form)
{
    static const char *const libraries[] = {"libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; !next[form] && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        if (library)
            next[form] = dlsym(library, mp_hooks_new_symbols[form]);
    }
    return next[form];
}

/* The real operator may call the new-handler and throw. If it succeeds, it may have bypassed malloc. */
static __attribute__((noinline)) void *call_real_new(size_t size, uintptr_t second, uintptr_t third,
                                                     enum form form, uint32_t entry)
{
    new_function *real_new = next_new(form);
    void *block = real_new ? real_new(size, second, third) : NULL;
    if (!block || !mp_is_allocator_function(real_new))
        return block;
    const struct mp_thread_state *thread = mp_self;
    bool seen = thread->ring && thread->cursor >= thread->ring->words + 3 &&
                thread->cursor[-2] == (uintptr_t)block &&
                (thread->cursor[-3] & MP_RECORD_KIND_MASK) == MP_RECORD_ALLOC;
    return seen ? block : MP_ALLOCATE(size, entry, block);
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block;
    return mp_real.posix_memalign(&block, alignment < sizeof block ? sizeof block : alignment, size) ? NULL
                                                                                                     : block;
}

MP_INLINE void *allocate(size_t size, uintptr_t second, bool aligned)
{
    size_t asked = size + !size;
    return aligned ? allocate_aligned(asked, second) : mp_real.malloc(asked);
}

static __attribute__((noinline)) void *any_new(size_t size, uintptr_t second, uintptr_t third, enum form form,
                                               uint32_t entry)
{
    mp_startup();
    if (!direct[form])
        return mp_attach_state ? call_real_new(size, second, third, form, entry)
                               : ((new_function *)next[form])(size, second, third);
    void *block = MP_ALLOCATE(size, entry, allocate(size, second, mp_entry_point(entry).is_aligned));
    return block ? block : call_real_new(size, second, third, form, entry);
}

/* These two are the usual cases of any_new, for the forms that have one argument. */

static __attribute__((noinline)) void *recorded_new(size_t size, enum form form, uint32_t entry)
{
    struct mp_acquisition acquisition = mp_hook_before_allocation(size, entry, false);
    void *block = allocate(size, 0, false);
    /* Either way ends in a tail call. */
    if (MP_LIKELY(block))
        return mp_hook_after_allocation(acquisition, block, size, 0, false);
    mp_hook_after_allocation(acquisition, NULL, size, 0, false);
    return call_real_new(size, 0, 0, form, entry);
}

static __attribute__((noinline)) void *skipped_new(size_t size, enum form form, uint32_t entry)
{
    void *block = allocate(size, 0, false);
    return MP_LIKELY(block) ? block : call_real_new(size, 0, 0, form, entry);
}

MP_INLINE void *hook_new(size_t size, uintptr_t second, uintptr_t third, enum form form, uint32_t entry)
{
    if ((form == FORM_Znwm || form == FORM_Znam) && MP_LIKELY(direct[form])) {
        if (mp_sampling_is_off)
            return recorded_new(size, form, entry);
        if (mp_sampling_skips(size))
            return skipped_new(size, form, entry);
    }
    return any_new(size, second, third, form, entry);
}

static __attribute__((noinline)) void call_real_delete(void *block, uintptr_t second, uintptr_t third,
                                                       enum form form)
{
    struct mp_thread_state *thread = block ? mp_hook_before_free(block, true) : NULL;
    ((delete_function *)next[form])(block, second, third);
    mp_hook_after_free(thread);
}

MP_INLINE void hook_delete(void *block, uintptr_t second, uintptr_t third, enum form form)
{
    if (MP_LIKELY(direct[form]) || !next[form])
        mp_hook_free(block);
    else if (mp_attach_state)
        call_real_delete(block, second, third, form);
    else
        ((delete_function *)next[form])(block, second, third);
}

#define DEFINE_NEW(symbol, entry) \
    MP_EXPORT void *symbol(size_t size, uintptr_t second, uintptr_t third) \
    { \
        return hook_new(size, second, third, FORM##symbol, entry); \
    }

#define DEFINE_DELETE(symbol, unused) \
    MP_EXPORT void symbol(void *block, uintptr_t second, uintptr_t third) \
    { \
        hook_delete(block, second, third, FORM##symbol); \
    }

NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)
