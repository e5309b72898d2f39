/* This file is compiled to use no vector register. */
#include "preload/hooks/vector_keeping.h"

MP_CALLS_KEEPING_VECTORS(MP_USE_TWIN)

#include "preload/hooks/wrapped_calls.h"

#include <errno.h>

#include "preload/hooks/function_hook.h"
#include "preload/hooks/hook.h"
#include "preload/hooks/nesting.h"
#include "preload/session/linked_code.h"
#include "preload/unwinding/readable.h"
#include "wire/arch_wrap.h"

__asm__(".pushsection mp_wrap, \"ax\", %progbits\n"
        ".balign 16\n.globl mp_wrap_code\n.hidden mp_wrap_code\n.type mp_wrap_code, %function\n"
        "mp_wrap_code:\n" MP_WRAP_CODE ".size mp_wrap_code, . - mp_wrap_code\n.popsection");

/* The linker's name for the start of the shim. */
extern MP_HIDDEN const char __ehdr_start[];

static const struct mp_discoveries *listener;

/* The thread's last blocks, of the heap and tracked. Their addresses are inverted, for the leak scan. */
static __thread struct last_block {
    uintptr_t inverted_address, size, count;
    const struct mp_linked_allocator *allocator;
} last_blocks[2];

/* The last page above a stack frame that the kernel has called readable, and when. */
static __thread struct {
    uintptr_t page, revocation_count;
} readable_above;

/* What a call keeps from before to after. */
struct __attribute__((may_alias)) pending {
    struct mp_nesting nesting;
    uintptr_t block, size, last_count;
};

_Static_assert(sizeof(struct pending) <= sizeof((struct mp_wrapped_call){0}.scratch), "it lies there");

void mp_wrapped_calls_prepare(const struct mp_discoveries *discoveries)
{
    if (!listener)
        mp_vector_keeping_prepare();
    listener = discoveries;
}

MP_INLINE uintptr_t argument(const struct mp_wrapped_call *call, unsigned number)
{
    if (number <= MP_REGISTER_ARGUMENTS)
        return number ? call->registers[number - 1] : 1;
    return ((const uintptr_t *)mp_wrap_caller(call->record).sp)[number - MP_REGISTER_ARGUMENTS - 1];
}

/* The upper half of a 32-bit argument may hold anything, and on the stack it usually does. */
MP_INLINE uintptr_t size_argument(const struct mp_wrapped_call *call, unsigned number)
{
    uintptr_t size = argument(call, number);
    return size >> 40 || number > MP_REGISTER_ARGUMENTS ? (uint32_t)size : size;
}

static __attribute__((noinline)) bool is_readable_above(uintptr_t page)
{
    if (readable_above.page == page && readable_above.revocation_count == mp_revocation_count)
        return true;
    int saved_errno = errno;
    readable_above.revocation_count = mp_revocation_count;
    readable_above.page = mp_is_readable(page) ? page : 0;
    errno = saved_errno;
    return readable_above.page;
}

/* Nothing tells how many there are, and a fiber's stack may end just above. */
MP_INLINE void copy_stack_arguments(struct mp_wrapped_call *call)
{
    const volatile uintptr_t *words = (const uintptr_t *)mp_wrap_caller(call->record).sp;
    uintptr_t last_page = (uintptr_t)(words + MP_STACK_ARGUMENT_WORDS - 1) & -(uintptr_t)MP_PAGE_BYTES;
    if (MP_UNLIKELY(last_page >= (uintptr_t)words && !is_readable_above(last_page))) {
        for (size_t i = 0; (uintptr_t)(words + i) < last_page; i++)
            call->stack_arguments[i] = words[i];
        return;
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < MP_STACK_ARGUMENT_WORDS; i++)
        call->stack_arguments[i] = words[i];
}

MP_INLINE uint32_t pool_of(struct mp_linked_allocator *allocator)
{
    if (allocator->kind == MP_ALLOCATOR_TRACKED && MP_UNLIKELY(!allocator->pool_id))
        allocator->pool_id = mp_name_id(allocator->name);
    return allocator->pool_id;
}

MP_INLINE void note_release(const struct mp_wrapped_call *call, enum mp_note_kind kind, uintptr_t block)
{
    struct mp_linked_allocator *allocator =
        ((const struct mp_function_hook *)call->record->context)->allocator;
    uint32_t pool = pool_of(allocator);
    struct mp_thread_state *thread =
        block && (pool || allocator->has_own_blocks) ? mp_thread_enter(MP_TO_RELEASE) : NULL;
    if (!thread)
        return;
    mp_hook_write_release(thread, kind, block, pool, mp_wrap_caller(call->record));
    mp_thread_leave(thread);
}

__attribute__((used)) MP_HIDDEN bool mp_wrap_before(struct mp_wrapped_call *call);
bool mp_wrap_before(struct mp_wrapped_call *call)
{
    const struct mp_function_hook *hook = call->record->context;
    const struct mp_signature *signature = &hook->signature;
    const char *caller = (const char *)mp_wrap_caller(call->record).ip;
    call->original = hook->original;
    if (signature->role == MP_FUNCTION_TELLS_OF_LOADS) {
        mp_call(listener->on_load);
        return false;
    }
    /* The user may have named a function that the shim calls. It also passes calls on to the program's free.
     */
    bool is_own = hook->allocator && hook->allocator->kind == MP_ALLOCATOR_OWN;
    if (mp_is_internal ||
        (caller >= __ehdr_start && caller < mp_wrap_code && (!is_own || mp_self->gate == MP_GATE_BUSY)))
        return false;
    if (!hook->allocator) {
        if (signature->role != MP_FUNCTION_ENDS_FRAME) {
            copy_stack_arguments(call);
            return mp_swaps_before(call, signature);
        }
        mp_note(MP_TO_ACQUIRE, MP_NOTE_FRAME_ON, MP_VALUES(0), NULL, 0);
        return false;
    }
    bool is_tracked = !is_own;
    if (is_own && mp_linked_state == MP_LINKED_RUNNING)
        return false;
    uintptr_t block = signature->block ? argument(call, signature->block) : 0;
    if (signature->role == MP_FUNCTION_RELEASES) {
        mp_step_cache_watch_loader();
        note_release(call, MP_NOTE_HOOKED_FREE, block);
        return false;
    }
    if (signature->role == MP_FUNCTION_RESIZES)
        note_release(call, MP_NOTE_HOOKED_RESIZING, block);
    *(struct pending *)call->scratch = (struct pending){
        mp_nesting_begin(), block,
        is_tracked ? size_argument(call, signature->size) * size_argument(call, signature->count)
                   : argument(call, signature->size) * argument(call, signature->count),
        last_blocks[is_tracked].count};
    /* The standard functions take their arguments in registers. */
    if (is_tracked)
        copy_stack_arguments(call);
    else
        mp_linked_state = MP_LINKED_MAY_LEAVE;
    return true;
}

MP_INLINE bool has_counted(const struct pending *pending, const struct mp_linked_allocator *allocator,
                           void *block)
{
    bool is_tracked = allocator->kind == MP_ALLOCATOR_TRACKED;
    const struct last_block *last = &last_blocks[is_tracked];
    if (last->count != pending->last_count &&
        (!is_tracked || last->allocator->pool_id == allocator->pool_id) &&
        mp_nesting_is_same_block(~last->inverted_address, last->size, (uintptr_t)block, pending->size))
        return true;
    return !is_tracked && mp_nesting_has_counted(pending->nesting, block, pending->size);
}

__attribute__((used)) MP_HIDDEN void mp_wrap_after(struct mp_wrapped_call *call);
void mp_wrap_after(struct mp_wrapped_call *call)
{
    const struct mp_function_hook *hook = call->record->context;
    const struct mp_signature *signature = &hook->signature;
    const struct pending *pending = (const struct pending *)call->scratch;
    struct mp_linked_allocator *allocator = hook->allocator;
    if (!allocator) {
        mp_swaps_after(call, signature, listener->on_swap);
        return;
    }
    bool is_tracked = allocator->kind == MP_ALLOCATOR_TRACKED;
    uint32_t pool = is_tracked ? pool_of(allocator) : mp_pool_scope;
    size_t size = pending->size;
    void *block = (void *)call->registers[MP_RESULT_REGISTER];
    if (!is_tracked)
        mp_linked_state = MP_LINKED_IDLE;
    if (signature->traits & MP_TRAIT_GIVES_ERROR)
        block = (int)(uintptr_t)block ? NULL : *(void **)pending->block;
    bool is_new = block && !(size >> (64 - MP_SLOT_BITS)) && !has_counted(pending, allocator, block);
    if (signature->role == MP_FUNCTION_RESIZES && (block || !size))
        note_release(call, MP_NOTE_HOOKED_RESIZED, pending->block);
    if (!is_new || (!is_tracked && mp_sampling_skips(size)))
        return;
    struct last_block *last = &last_blocks[is_tracked];
    *last = (struct last_block){~(uintptr_t)block, size, last->count + 1, allocator};
    struct mp_thread_state *thread = mp_thread_enter(is_tracked ? MP_TO_ACQUIRE : MP_TO_ALLOCATE);
    if (!thread)
        return;
    uint32_t slot = 0;
    if (is_tracked || !mp_sampling_is_on || mp_sampling_chooses(size)) {
        if (!allocator->has_own_blocks)
            allocator->has_own_blocks = true;
        slot = mp_stack_slot(thread, mp_wrap_caller(call->record), mp_tags(pool, signature->entry));
        mp_hook_write((struct mp_acquisition){.thread = thread, .slot = slot}, MP_RECORD_TRACK_ALLOC, block,
                      size);
    }
    mp_thread_leave(thread);
    if (!is_tracked && mp_clearing_is_wanted && signature->role == MP_FUNCTION_ALLOCATES)
        mp_clear_unless_filled(block, 0, size, slot);
}
