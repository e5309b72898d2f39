#include "preload/hooks/linked_allocators.h"

#include "preload/hooks/hook.h"
#include "preload/hooks/jemalloc.h"
#include "preload/hooks/nesting.h"
#include "preload/session/linked_code.h"

#define PARAMETERS \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, const struct mp_function_hook *hook
#define ARGUMENTS ((const uintptr_t[]){1, a, b, c, d, e})
#define PASS_ON() hook->original(a, b, c, d, e)

/* The outermost call is the one that counts. */
MP_INLINE bool is_nested(void)
{
    return mp_linked_state == MP_LINKED_RUNNING ||
           (mp_self->gate == MP_GATE_BUSY && (!mp_real.is_libc || mp_real.replaced));
}

#define RUNNING(state, call) \
    __extension__({ \
        mp_linked_state = state; \
        __auto_type result_ = call; \
        mp_linked_state = MP_LINKED_IDLE; \
        result_; \
    })
#define CALL() RUNNING(MP_LINKED_RUNNING, PASS_ON())

/* SIZE_MAX if that is not known, or not needed. */
MP_INLINE size_t usable_bytes(const struct mp_linked_allocator *allocator, void *block)
{
    /* tcmalloc allocates in its first call of this. */
    size_t size = mp_clearing_is_wanted && allocator->usable_size
                      ? RUNNING(MP_LINKED_RUNNING, allocator->usable_size(block, 0))
                      : 0;
    return size ? size : SIZE_MAX;
}

static __attribute__((noinline)) size_t learn_end(struct mp_linked_allocator *allocator, void *block,
                                                  size_t size, bool has_class)
{
    size_t end = usable_bytes(allocator, block), words = (size + sizeof end - 1) / sizeof end;
    if (has_class && allocator->size_class && words && allocator->size_class(words * sizeof end, 0) == end &&
        allocator->size_class((words - 1) * sizeof end + 1, 0) == end)
        allocator->size_classes[words] = (uint16_t)end;
    return end == SIZE_MAX ? size : end;
}

MP_INLINE uintptr_t clear(struct mp_linked_allocator *allocator, struct mp_acquisition acquisition,
                          void *block, size_t size, size_t kept_bytes)
{
    if (!mp_clearing_is_wanted)
        return (uintptr_t)block;
    size_t words = (size + sizeof size - 1) / sizeof size;
    bool has_class = acquisition.is_plain && words < MP_SIZE_CLASSES;
    size_t end = has_class ? allocator->size_classes[words] : 0;
    if (!end)
        end = learn_end(allocator, block, size, has_class);
    return (uintptr_t)mp_clear_unless_filled(block, kept_bytes, end, acquisition.slot);
}

MP_INLINE uintptr_t finish(const struct mp_function_hook *hook, struct mp_acquisition acquisition,
                           void *block, size_t size, size_t kept_bytes)
{
    if (MP_UNLIKELY(!acquisition.thread))
        return (uintptr_t)block;
    if (MP_LIKELY(block)) {
        if (MP_UNLIKELY(mp_sampling_is_on))
            mp_sampling_remember(block);
        mp_hook_write(acquisition, MP_RECORD_ALLOC, block, size);
    }
    mp_thread_leave(acquisition.thread);
    /* tcmalloc's debug build overstates the usable size of an aligned block. */
    if (MP_UNLIKELY(block && !acquisition.is_plain && mp_clearing_is_wanted))
        return (uintptr_t)mp_clear_unless_filled(block, kept_bytes, size, acquisition.slot);
    return block ? clear(hook->allocator, acquisition, block, size, kept_bytes) : 0;
}

MP_INLINE struct mp_acquisition begin(size_t size, uint32_t entry)
{
    return mp_sampling_skips(size) ? (struct mp_acquisition){0}
                                   : mp_hook_before_allocation(size, entry, true);
}

MP_INLINE uint32_t entry_of(const struct mp_signature *signature, const uintptr_t *arguments)
{
    return signature->flags ? mp_jemalloc_entry(signature->entry, (int)arguments[signature->flags])
                            : signature->entry;
}

/* The commonest form, which has one argument. */
static uintptr_t hook_malloc(uintptr_t size, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                             const struct mp_function_hook *hook)
{
    (void)b, (void)c, (void)d, (void)e;
    uintptr_t (*original)(uintptr_t) = (void *)hook->original;
    if (MP_UNLIKELY(is_nested()))
        return original(size);
    struct mp_acquisition acquisition = begin(size, MP_ENTRY_MALLOC);
    return finish(hook, acquisition, (void *)RUNNING(MP_LINKED_RUNNING, original(size)), size, 0);
}

static uintptr_t hook_allocation(PARAMETERS)
{
    if (MP_UNLIKELY(is_nested()))
        return PASS_ON();
    const struct mp_signature *signature = &hook->signature;
    const uintptr_t *arguments = ARGUMENTS;
    size_t size = mp_signature_size(signature, arguments);
    bool is_zeroed = signature->traits & MP_TRAIT_ZEROES ||
                     (signature->flags && arguments[signature->flags] & MP_JEMALLOC_ZEROED);
    void *const *place = (void *const *)arguments[signature->block];
    struct mp_acquisition acquisition = begin(size, entry_of(signature, arguments));
    uintptr_t result = CALL();
    if (!(signature->traits & MP_TRAIT_GIVES_ERROR))
        return finish(hook, acquisition, (void *)result, size, is_zeroed ? size : 0);
    finish(hook, acquisition, (int)result ? NULL : *place, size, 0);
    return result;
}

static uintptr_t hook_string(PARAMETERS)
{
    if (is_nested())
        return PASS_ON();
    uintptr_t text = CALL();
    size_t size = text && text != ARGUMENTS[hook->signature.block] ? strlen((const char *)text) + 1 : 0;
    return size ? finish(hook, begin(size, MP_ENTRY_MALLOC), (void *)text, size, size) : text;
}

/* An exception must find nothing to undo, so all is done afterwards, and the innermost call counts. */
static uintptr_t hook_new(PARAMETERS)
{
    if (MP_UNLIKELY(is_nested()))
        return PASS_ON();
    size_t size = mp_signature_size(&hook->signature, ARGUMENTS);
    struct mp_nesting nesting = mp_nesting_begin();
    void *block = (void *)RUNNING(MP_LINKED_MAY_LEAVE, PASS_ON());
    if (!block || mp_nesting_has_counted(nesting, block, size))
        return (uintptr_t)block;
    return finish(hook, begin(size, hook->signature.entry), block, size, 0);
}

static uintptr_t hook_resize(PARAMETERS)
{
    if (MP_UNLIKELY(is_nested()))
        return PASS_ON();
    const struct mp_signature *signature = &hook->signature;
    const uintptr_t *arguments = ARGUMENTS;
    void *old = (void *)arguments[signature->block];
    size_t size = mp_signature_size(signature, arguments);
    uint32_t entry = entry_of(signature, arguments);
    if (!old) {
        struct mp_acquisition acquisition = begin(size, entry);
        return finish(hook, acquisition, (void *)CALL(), size, 0);
    }
    /* A product that overflows makes the call fail, which must not look like a free. */
    if (__builtin_mul_overflow(arguments[signature->size], arguments[signature->count], &size))
        return CALL();
    struct mp_linked_allocator *allocator = hook->allocator;
    bool gives_size = signature->traits & MP_TRAIT_GIVES_SIZE;
    size_t old_bytes =
        gives_size && allocator->usable_size ? allocator->usable_size(old, 0) : usable_bytes(allocator, old);
    struct mp_resize resize = mp_hook_begin_resize(old);
    uintptr_t result = CALL();
    void *block = (void *)result;
    if (gives_size)
        block = mp_jemalloc_has_resized(&size, c, old_bytes, result) ? old : NULL;
    struct mp_acquisition acquisition = mp_hook_end_resize(resize, block, size, entry);
    /* A block that moves as it shrinks brings only `size` bytes along. */
    if (acquisition.thread && old_bytes != SIZE_MAX)
        clear(allocator, (struct mp_acquisition){.slot = acquisition.slot}, block, size,
              block != old && usable_bytes(allocator, block) < old_bytes ? size : old_bytes);
    return result;
}

static uintptr_t hook_free(PARAMETERS)
{
    if (MP_UNLIKELY(!a || is_nested()))
        return PASS_ON();
    mp_step_cache_watch_loader();
    struct mp_thread_state *thread = mp_hook_before_free((void *)a, true);
    CALL();
    mp_hook_after_free(thread);
    return 0;
}

static bool record_free(const void *heap, const void *area, void *block, size_t size, void *data)
{
    (void)heap, (void)area, (void)size, (void)data;
    if (block)
        mp_hook_after_free(mp_hook_before_free(block, true));
    return true;
}

static uintptr_t hook_heap_destruction(PARAMETERS)
{
    if (is_nested())
        return PASS_ON();
    if (a && hook->allocator->visit_heap)
        hook->allocator->visit_heap((void *)a, true, record_free, NULL);
    return CALL();
}

const void *mp_linked_allocators_hook(const struct mp_signature *signature)
{
    if (signature->role == MP_FUNCTION_RELEASES)
        return hook_free;
    if (signature->role == MP_FUNCTION_DESTROYS_HEAP)
        return hook_heap_destruction;
    if (signature->role == MP_FUNCTION_RESIZES)
        return hook_resize;
    if (signature->traits & MP_TRAIT_MAY_THROW)
        return hook_new;
    if (signature->traits & MP_TRAIT_GIVES_STRING)
        return hook_string;
    return signature->entry == MP_ENTRY_MALLOC && signature->size == 1 ? hook_malloc : hook_allocation;
}

#define FRAMED_FUNCTIONS(X) X(malloc) X(calloc) X(realloc) X(memalign) X(aligned_alloc)
#define DEFINE_FRAMED(name) \
    static void *(*real_##name)(uintptr_t, uintptr_t); \
    static void *framed_##name(uintptr_t first, uintptr_t second) \
    { \
        return RUNNING(MP_LINKED_RUNNING, real_##name(first, second)); \
    }
#define INSTALL_FRAMED(name) \
    real_##name = (void *)mp_real.name; \
    __atomic_store_n(&mp_real.name, (void *)framed_##name, __ATOMIC_RELEASE);

FRAMED_FUNCTIONS(DEFINE_FRAMED)

void mp_linked_allocators_frame_real_calls(void)
{
    if (real_malloc || !mp_control->sample_bytes)
        return;
    FRAMED_FUNCTIONS(INSTALL_FRAMED)
}
