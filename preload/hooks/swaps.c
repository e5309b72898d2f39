#include "preload/hooks/swaps.h"

#include <errno.h>

#include "preload/recording/note.h"
#include "preload/session/process.h"
#include "preload/unwinding/readable.h"

/* How far a driver's own thread can be behind the program. */
enum { MAX_OWED_PRESENTS = 4 };

enum { SCRATCH_SWAP, SCRATCH_WINDOW, SCRATCH_COUNTS };

/* The thread's outermost swap. The copy of its record tells whether a longjmp has left it. */
static __thread struct {
    const struct mp_wrap_record *record;
    struct mp_wrap_record copy;
} outer;

static __thread bool has_swapped_gl;

/* Swaps of GL that a driver on top of Vulkan, such as Zink, may yet present from a thread of its own. */
static unsigned owed_presents;

/* Found by a lookup while a swap was under way, which might have been in its first instructions. */
static const void *unhooked[MP_SWAPS];

/* 0 if it cannot be read. */
static uintptr_t read_word(uintptr_t address)
{
    int saved_errno = errno;
    bool is_readable = address && mp_is_readable(address);
    errno = saved_errno;
    return is_readable ? *(const uintptr_t *)address : 0;
}

static bool is_nested(const struct mp_wrap_record *record)
{
    return outer.record && record < outer.record &&
           read_word((uintptr_t)&outer.record->context) == (uintptr_t)outer.copy.context &&
           read_word((uintptr_t)&outer.record->return_address) == outer.copy.return_address;
}

/* The drawable, the surface or the first swapchain. */
static uintptr_t window_of(const struct mp_wrapped_call *call, enum mp_swap swap)
{
    enum { SWAPCHAINS_OFFSET = 40 }; /* in VkPresentInfoKHR */
    uintptr_t second = call->registers[1];
    return swap == MP_SWAP_VULKAN ? read_word(read_word(second + SWAPCHAINS_OFFSET)) : second;
}

static struct mp_internal_section lock(void)
{
    struct mp_internal_section section = mp_internal_begin();
    mp_lock_acquire(&mp_process->swap_lock);
    return section;
}

static void unlock(const struct mp_internal_section *section)
{
    mp_lock_release(&mp_process->swap_lock);
    mp_internal_end(section);
}

static bool is_programs_own(enum mp_swap swap)
{
    if (swap != MP_SWAP_VULKAN) {
        has_swapped_gl = true;
        owed_presents += owed_presents < MAX_OWED_PRESENTS;
    } else if (owed_presents && !has_swapped_gl) {
        owed_presents--;
        return false;
    }
    return true;
}

static bool begin_swap(struct mp_wrapped_call *call, enum mp_swap swap)
{
    if (is_nested(call->record))
        return false;
    call->scratch[SCRATCH_WINDOW] = window_of(call, swap);
    struct mp_internal_section section = lock();
    call->scratch[SCRATCH_COUNTS] = is_programs_own(swap);
    mp_process->swapping_count += !outer.record;
    outer.record = call->record;
    outer.copy = *call->record;
    unlock(&section);
    return true;
}

static bool begin_lookup(struct mp_wrapped_call *call, const struct mp_signature *signature)
{
    const char *name = (const char *)call->registers[signature->block - 1];
    enum mp_swap swap = name ? mp_swap_named(name) : MP_SWAPS;
    call->scratch[SCRATCH_SWAP] = swap;
    return swap < MP_SWAPS && mp_swap_interface(swap) == signature->entry;
}

bool mp_swaps_before(struct mp_wrapped_call *call, const struct mp_signature *signature)
{
    if (!mp_control)
        return false;
    return signature->role == MP_FUNCTION_SWAPS ? begin_swap(call, signature->entry)
                                                : begin_lookup(call, signature);
}

void mp_swaps_after(const struct mp_wrapped_call *call, const struct mp_signature *signature,
                    mp_swap_hooker *hook)
{
    bool is_swap = signature->role == MP_FUNCTION_SWAPS;
    if (is_swap && call->scratch[SCRATCH_COUNTS])
        mp_note(MP_TO_ACQUIRE, MP_NOTE_SWAP, MP_VALUES(signature->entry, call->scratch[SCRATCH_WINDOW]), NULL,
                0);
    struct mp_internal_section section = lock();
    if (is_swap) {
        /* The child of a fork in the middle of a swap has none. */
        mp_process->swapping_count -= outer.record && mp_process->swapping_count;
        outer.record = NULL;
    } else if (call->registers[MP_RESULT_REGISTER]) {
        unhooked[call->scratch[SCRATCH_SWAP]] = (const void *)call->registers[MP_RESULT_REGISTER];
    }
    for (enum mp_swap swap = 0; swap < MP_SWAPS && !mp_process->swapping_count; swap++) {
        if (unhooked[swap])
            hook(unhooked[swap], swap);
        unhooked[swap] = NULL;
    }
    unlock(&section);
}
