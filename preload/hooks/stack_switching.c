/* Notices the stacks that a program runs on besides its threads' own: for the leak scan, and as fibers. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "preload/hooks/instrumented.h"
#include "preload/hooks/resolve.h"
#include "preload/recording/exit_state.h"
#include "preload/recording/fibers.h"
#include "preload/recording/pool_scopes.h"
#include "preload/session/detours.h"
#include "preload/session/dynamic.h"
#include "preload/session/real.h"
#include "wire/arch_context.h"
#include "wire/hash.h"

/* clang-format off */
__asm__(".pushsection .text\n"
        MP_BEGIN_FUNCTION("swapcontext") MP_SWAPCONTEXT_CODE MP_END_FUNCTION("swapcontext")
        MP_BEGIN_FUNCTION("getcontext") MP_GETCONTEXT_CODE MP_END_FUNCTION("getcontext")
        ".popsection");
/* clang-format on */

#define CALLED_BY_CODE __attribute__((used)) MP_HIDDEN
#define JUMPS(X) X(longjmp) X(_longjmp) X(siglongjmp) X(__longjmp_chk)
#define REAL_FUNCTIONS(X) X(swapcontext) X(getcontext) X(setcontext) JUMPS(X)
#define AS_MEMBER(name) void *_Atomic real_##name;
#define RESOLVE(name) functions.real_##name = mp_real_next(#name);

/* A library's constructor can come before the shim's start. */
#define REAL(name) (MP_LIKELY(functions.real_##name) ? functions.real_##name : dlsym(RTLD_NEXT, #name))

static struct {
    REAL_FUNCTIONS(AS_MEMBER)
} functions;

static __thread struct {
    bool is_under_way;                     /* through a hook, and not by the return of a fiber's function */
    struct mp_context_cargo last;          /* for a swapcontext that fails, and so restores no registers */
    struct mp_fiber_state launcher;        /* of the running fiber, until its first switch; or else 0 */
    uintptr_t inverted_stack, stack_bytes; /* of that fiber; the leak scan must not see the address */
} switching;

/* Another library's functions may not restore the registers that cargo is in, and a shadow stack allows one
 * return. */
static bool can_carry_cargo;
static bool began_instrumented;

static bool is_c_librarys(const char *name, const void *real)
{
    const struct link_map *definer =
        mp_attach_state ? mp_detours_find(name).module : mp_dynamic_object_at(real).dlfo_link_map;
    return definer == mp_dynamic_c_library();
}

void mp_hooks_stack_switching_resolve(void)
{
    REAL_FUNCTIONS(RESOLVE);
    can_carry_cargo = is_c_librarys("swapcontext", functions.real_swapcontext) &&
                      is_c_librarys("getcontext", functions.real_getcontext) &&
                      is_c_librarys("setcontext", functions.real_setcontext) && !mp_has_shadow_stack();
}

void mp_hooks_stack_switching_begin_recording(void)
{
    began_instrumented = mp_instrumented_is_loaded();
}

/* Only the kernel knows a thread's signal stack, and it tells no other thread. */
MP_EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict old)
{
    int result =
        mp_real_sigaltstack ? mp_real_sigaltstack(stack, old) : (int)syscall(SYS_sigaltstack, stack, old);
    if (result == 0 && stack)
        syscall(SYS_sigaltstack, NULL, &mp_signal_stack);
    return result;
}

static bool has_zones_or_scopes(void)
{
    return mp_fibers_have_zones() || mp_pool_scopes_are_used();
}

/* The shim's unwinder switches stacks too. After a stop, an attach may hook the real functions, which spoils
 * cargo. */
static bool is_followed(const ucontext_t *context)
{
    /* A program without zones or pool scopes keeps its contexts exactly as they are. */
    return (began_instrumented || has_zones_or_scopes()) && can_carry_cargo && !mp_is_internal && context &&
           mp_process_is_recording();
}

/* Only makecontext needs uc_stack, so that of any other context is unlikely to hold its stack pointer. */
static bool is_on_made_stack(const ucontext_t *context, uintptr_t sp)
{
    return context->uc_stack.ss_sp && sp - (uintptr_t)context->uc_stack.ss_sp <= context->uc_stack.ss_size;
}

/* A fiber that begins where another did takes its place. Fibers that are copied in and out share a stack. */
static uint64_t key_of_context(const ucontext_t *context)
{
    return mp_hash_mix(mp_hash_mix(1, (uintptr_t)context), (uintptr_t)context->uc_stack.ss_sp) | 1;
}

/* One without cargo is new, or was saved before the recording or before the first zone or pool scope. */
static void prepare_switch(const ucontext_t *next)
{
    switching.launcher.key = 0;
    switching.is_under_way = mp_context_has_cargo(next);
    if (switching.is_under_way)
        return;
    uintptr_t sp = mp_context_register(next, MP_REGISTER_SP);
    struct mp_fiber_state state = mp_fibers_state();
    if (is_on_made_stack(next, sp)) {
        switching.launcher = state;
        switching.inverted_stack = ~(uintptr_t)next->uc_stack.ss_sp;
        switching.stack_bytes = next->uc_stack.ss_size;
        mp_fibers_switch((struct mp_fiber_state){.key = key_of_context(next)}, MP_SWITCH_BEGINS);
    } else if (state.key != mp_fibers_own_key()) {
        mp_fibers_switch((struct mp_fiber_state){.key = mp_fibers_own_key()}, 0);
    }
}

static void load_cargo(ucontext_t *saved, struct mp_context_cargo *cargo)
{
    struct mp_fiber_state state = mp_fibers_state();
    cargo->key = state.key;
    cargo->scopes = state.scopes;
    mp_context_load(saved, cargo);
}

CALLED_BY_CODE void *mp_context_before_swap(ucontext_t *saved, const ucontext_t *next,
                                            struct mp_context_cargo *cargo);
void *mp_context_before_swap(ucontext_t *saved, const ucontext_t *next, struct mp_context_cargo *cargo)
{
    cargo->key = 0;
    if (MP_UNLIKELY(!mp_has_fibers) && !mp_is_internal)
        mp_has_fibers = true;
    if (is_followed(next) && next != saved) {
        if ((mp_attach_state || !began_instrumented) && mp_fibers_state().key == mp_fibers_own_key() &&
            is_on_made_stack(saved, (uintptr_t)cargo))
            mp_fibers_recognize(key_of_context(saved));
        load_cargo(saved, cargo);
        switching.last = *cargo;
        prepare_switch(next);
    }
    return REAL(swapcontext);
}

CALLED_BY_CODE uintptr_t mp_context_resumed(const struct mp_context_cargo *cargo, int result);
uintptr_t mp_context_resumed(const struct mp_context_cargo *cargo, int result)
{
    if (MP_UNLIKELY(result != 0))
        cargo = &switching.last;
    /* After a detach, contexts still come here. */
    if (!mp_control)
        return cargo->return_address;
    bool has_returned = !switching.is_under_way && mp_fibers_state().key != mp_fibers_own_key();
    switching.is_under_way = false;
    switching.launcher.key = 0;
    mp_fibers_switch((struct mp_fiber_state){cargo->key, cargo->scopes}, has_returned ? MP_SWITCH_ENDS : 0);
    return cargo->return_address;
}

/* Other code reads a context, or restores it by hand and without the registers that cargo is in. */
static bool resumes_through_c_library(uintptr_t caller)
{
    static _Atomic uintptr_t last; /* twice the caller, plus the answer */
    uintptr_t known = last;
    if (known / 2 != caller) {
        const struct link_map *module = mp_dynamic_object_at((void *)caller).dlfo_link_map;
        bool resumes =
            module && (mp_dynamic_needs(module, "setcontext") || mp_dynamic_needs(module, "swapcontext"));
        last = known = 2 * caller + resumes;
    }
    return known % 2;
}

/* Most callers want only their registers, so those stay as they are unless there is something to follow. */
CALLED_BY_CODE struct mp_context_getter mp_context_before_get(const ucontext_t *saved, uintptr_t caller);
struct mp_context_getter mp_context_before_get(const ucontext_t *saved, uintptr_t caller)
{
    bool matters = mp_has_fibers || has_zones_or_scopes();
    return (struct mp_context_getter){REAL(getcontext),
                                      matters && is_followed(saved) && resumes_through_c_library(caller)};
}

CALLED_BY_CODE void mp_context_after_get(ucontext_t *saved, uintptr_t return_address, uintptr_t sp);
void mp_context_after_get(ucontext_t *saved, uintptr_t return_address, uintptr_t sp)
{
    mp_context_resume_at(saved, (uintptr_t)mp_context_resumption, sp);
    load_cargo(saved, &(struct mp_context_cargo){.return_address = return_address});
}

MP_EXPORT int setcontext(const ucontext_t *next)
{
    if (is_followed(next))
        prepare_switch(next);
    return ((int (*)(const ucontext_t *))REAL(setcontext))(next);
}

static __attribute__((noinline)) uintptr_t target_of_jump(const struct __jmp_buf_tag *target)
{
    jmp_buf here;
    _setjmp(here);
    return mp_jump_masked_sp(target) ^ mp_jump_masked_sp(here) ^ mp_stack_pointer();
}

/*
 * Some libraries only start a fiber with a context, and switch by longjmp from then on. Those switches cannot
 * be followed, but the thread must not stay in the new fiber.
 */
static void before_jump(const struct __jmp_buf_tag *target)
{
    if (target_of_jump(target) - ~switching.inverted_stack <= switching.stack_bytes)
        return;
    mp_fibers_switch(switching.launcher, 0);
    switching.launcher.key = 0;
}

/* The label keeps _FORTIFY_SOURCE's renaming away. */
#define DEFINE_JUMP(name) \
    MP_EXPORT void mp_hook_##name(struct __jmp_buf_tag *target, int value) __asm__(#name); \
    void mp_hook_##name(struct __jmp_buf_tag *target, int value) \
    { \
        if (MP_UNLIKELY(switching.launcher.key)) \
            before_jump(target); \
        ((void (*)(struct __jmp_buf_tag *, int))REAL(name))(target, value); \
    }
JUMPS(DEFINE_JUMP)
