/*
 * The walk of a whole stack. A thread's successive stacks share their outer part, so its walker keeps the
 * last one, with the words that each step read. A new walk stops at the first stack frame that it finds
 * there, provided that the words beyond it are unchanged.
 */
#ifndef MP_PRELOAD_UNWINDING_WALKER_H
#define MP_PRELOAD_UNWINDING_WALKER_H

#include "preload/unwinding/frequent_stacks.h"
#include "preload/unwinding/stepping.h"
#include "wire/ring.h"

/* Spare stack frames let a very deep stack grow and shrink a little without a new walk of it all. */
enum {
    MP_WALKER_SPARE_FRAMES = 64,
    MP_WALKER_MAX_NEW_FRAMES = MP_MAX_FRAMES + MP_WALKER_SPARE_FRAMES,
    MP_WALKER_MAX_DEPTH = MP_WALKER_MAX_NEW_FRAMES + MP_WALKER_SPARE_FRAMES,
    MP_WALKER_HINTS = 512,
};

/* How much of a stack is wanted: the wrappers at its start, and the stack frames after them. */
struct mp_frame_limit {
    uint32_t wrappers, others;
};

/* A stack frame of the last stack. */
struct mp_known_frame {
    uintptr_t ip, sp;
    uintptr_t fp, needs_fp;          /* with needs_fp 0, the callers are the same whatever fp is */
    uint64_t hash;                   /* of it and its callers */
    struct mp_stack_word *words_end; /* the steps to its callers read the words before this */
};

/* A stack frame that the present walk has stepped out of. */
struct mp_new_frame {
    struct mp_unwind_frame frame;
    union mp_unwind_step step;    /* without MP_STEP_QUICK if it was taken with care */
    struct mp_step_inputs inputs; /* only then */
};

/* Most of each array is never touched, and so takes no memory. */
struct mp_walker {
    struct mp_known_frame *innermost; /* the elements of `frames` up to this one are the last stack */
    struct mp_known_frame *unchanged; /* and those up to this one have stayed since mp_walker_mark */
    enum mp_stack_end end;
    struct mp_frame_limit limit;
    uint32_t hashed_frames;              /* a stack's hash covers that many of the inner ones */
    uint64_t outer_factor;               /* takes the others out of a hash */
    const struct mp_new_frame *last_new; /* the present walk goes no further */

    struct mp_readable_memory memory;
    struct mp_frequent_stacks frequent;
    uint16_t frame_by_sp[MP_WALKER_HINTS]; /* byte offsets in `frames`; they may be out of date */
    struct mp_known_frame frames[1 + MP_WALKER_MAX_DEPTH]; /* by depth: 1 is the outermost */
    struct mp_stack_word words[MP_WORDS_AT_ONCE + MP_STEP_MAX_WORDS * MP_WALKER_MAX_DEPTH];
    struct mp_new_frame new_frames[MP_WALKER_MAX_NEW_FRAMES + 1]; /* innermost first */
};

/* For the calling thread. `walker` was another thread's, or is zeroed but for mp_frequent_stacks_init. */
void mp_walker_init(struct mp_walker *walker, struct mp_frame_limit limit);

/* Whether its limit is so low that walking up to it is faster than keeping the stack frames beyond. */
bool mp_walker_is_short(const struct mp_walker *walker);

/* Call when addresses change their meaning. */
void mp_walker_forget_stacks(struct mp_walker *walker);

/* As mp_readable_forget_others. */
void mp_walker_forget_other_memory(struct mp_walker *walker);

/* As mp_frequent_stacks_find. It leaves the last stack as it is. */
MP_INLINE bool mp_walker_recognise(struct mp_walker *walker, struct mp_unwind_frame frame, uint32_t tags,
                                   const struct mp_origin_table *origins, uint32_t *slot)
{
    return MP_LIKELY(!mp_readable_is_stale(&walker->memory)) &&
           mp_frequent_stacks_find(&walker->frequent, frame, tags, origins, slot);
}

/* Makes the last stack a frequent one, if it can be recognised. */
void mp_walker_add_to_frequent(struct mp_walker *walker, uint32_t tags, uint64_t origin_hash, uint32_t slot);

/*
 * Makes the stack from the given stack frame outwards the last stack, and returns its hash. Stacks that
 * differ within the limit, or in whether they go beyond it, have different hashes. The origin that it
 * makes with `tags_hash` is fetched from `origins` meanwhile.
 */
uint64_t mp_walker_walk(struct mp_walker *walker, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                        const struct mp_origin_table *origins, uint64_t tags_hash);

/* The last stack. Its outermost stack frame has depth 1. */
uint32_t mp_walker_depth(const struct mp_walker *walker);
uintptr_t mp_walker_ip(const struct mp_walker *walker, uint32_t depth);

/* How many of its outer stack frames are beyond the limit. */
uint32_t mp_walker_excess(const struct mp_walker *walker);

/* Marks its stack frames, and tells how many outer ones of a later stack still have that mark. */
void mp_walker_mark(struct mp_walker *walker);
uint32_t mp_walker_marked_depth(const struct mp_walker *walker);

#endif
