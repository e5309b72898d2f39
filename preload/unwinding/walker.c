#include "preload/unwinding/walker.h"

#include "preload/unwinding/step_cache.h"

/* Marks the `ip` of a stack frame whose callers depend on its callees, so that no later walk stops there. */
#define NEVER_MATCHES (MP_IP_INTERRUPTED << 1)

enum { MIN_FRAMES_FOR_LONG_WALKS = 8 };

_Static_assert(sizeof((struct mp_walker *)0)->frames <= UINT16_MAX, "frame_by_sp holds offsets in it");

/*
 * The hash is a polynomial with the return addresses as its coefficients. So it extends from a caller to its
 * callee, and the outer part of a very deep stack can be subtracted.
 */
MP_INLINE uint64_t extend_hash(uint64_t hash, uintptr_t ip)
{
    return hash * MP_GOLDEN_RATIO + ip;
}

void mp_walker_init(struct mp_walker *walker, struct mp_frame_limit limit)
{
    mp_readable_init(&walker->memory);
    mp_walker_forget_stacks(walker);
    walker->limit = limit;
    walker->hashed_frames = limit.wrappers + limit.others + 1;
    walker->outer_factor = 1;
    for (uint32_t i = 0; i < walker->hashed_frames; i++)
        walker->outer_factor = extend_hash(walker->outer_factor, 0);
    /* Comparisons may run on into these. */
    static const uintptr_t zero;
    for (size_t i = 0; i < MP_WORDS_AT_ONCE; i++)
        walker->words[i].address = &zero;
    walker->frames[0] = (struct mp_known_frame){
        .ip = NEVER_MATCHES, .sp = UINTPTR_MAX, .words_end = walker->words + MP_WORDS_AT_ONCE};
}

bool mp_walker_is_short(const struct mp_walker *walker)
{
    return walker->limit.others < MIN_FRAMES_FOR_LONG_WALKS;
}

void mp_walker_forget_stacks(struct mp_walker *walker)
{
    mp_frequent_stacks_clear(&walker->frequent);
    walker->innermost = walker->unchanged = walker->frames;
}

void mp_walker_forget_other_memory(struct mp_walker *walker)
{
    if (mp_readable_forget_others(&walker->memory))
        mp_walker_forget_stacks(walker);
}

static __attribute__((noinline)) void forget_memory(struct mp_walker *walker)
{
    mp_readable_forget(&walker->memory);
    mp_walker_forget_stacks(walker);
}

uint32_t mp_walker_depth(const struct mp_walker *walker)
{
    return (uint32_t)(walker->innermost - walker->frames);
}

uintptr_t mp_walker_ip(const struct mp_walker *walker, uint32_t depth)
{
    return walker->frames[depth].ip & ~NEVER_MATCHES;
}

uint32_t mp_walker_excess(const struct mp_walker *walker)
{
    uint32_t depth = mp_walker_depth(walker), wanted = walker->limit.others;
    for (uint32_t i = 0; i < walker->limit.wrappers && wanted < depth; i++, wanted++)
        if (!mp_step_has(mp_step_cache_get(mp_walker_ip(walker, depth - i)), MP_STEP_WRAPPER))
            break;
    return depth > wanted ? depth - wanted : 0;
}

uint32_t mp_walker_marked_depth(const struct mp_walker *walker)
{
    return (uint32_t)(walker->unchanged - walker->frames);
}

void mp_walker_mark(struct mp_walker *walker)
{
    walker->unchanged = walker->innermost;
}

MP_INLINE uint16_t *hint_for(struct mp_walker *walker, uintptr_t sp)
{
    return &walker->frame_by_sp[sp / 16 % MP_WALKER_HINTS];
}

/* The first word that the hash of a stack of this depth depends on. */
MP_INLINE const struct mp_stack_word *first_word(const struct mp_walker *walker, size_t depth)
{
    return walker->frames[depth > walker->hashed_frames ? depth - walker->hashed_frames : 0].words_end;
}

/*
 * Whether `known` and its callers complete a walk that has found `new_count` other stack frames. If not, it
 * drops from the last stack those that cannot.
 */
MP_INLINE bool completes_walk(struct mp_walker *walker, struct mp_known_frame *known, size_t new_count)
{
    size_t depth = (size_t)(known - walker->frames) + new_count;
    if (MP_UNLIKELY(depth < walker->hashed_frames ? walker->end == MP_STACK_TOO_DEEP
                                                  : depth > MP_WALKER_MAX_DEPTH)) {
        walker->innermost = walker->frames;
        return false;
    }
    if (MP_UNLIKELY(new_count >= walker->hashed_frames))
        return true;
    const struct mp_stack_word *changed =
        mp_stack_words_find_change(first_word(walker, depth), known->words_end);
    if (MP_LIKELY(!changed))
        return true;
    while (known->words_end > changed)
        known--;
    walker->innermost = known;
    return false;
}

/* Whether the walk ends at `callee`. A short walk first goes on by as many stack frames as were wrappers. */
static bool reaches_limit(struct mp_walker *walker, const struct mp_new_frame *callee)
{
    if (callee == walker->last_new && mp_walker_is_short(walker)) {
        const struct mp_new_frame *useful = walker->new_frames, *last = useful + walker->limit.wrappers;
        while (useful <= callee && useful < last && mp_step_has(useful->step, MP_STEP_WRAPPER))
            useful++;
        walker->last_new = useful + walker->limit.others - 1;
    }
    return callee == walker->last_new && callee->step.kind != MP_STEP_OUTERMOST;
}

/* No later walk stops at `callee`, or at those of its callees that lie above `lowest_address`. */
static void never_match(struct mp_walker *walker, const struct mp_new_frame *callee, uintptr_t lowest_address)
{
    for (size_t i = (size_t)(callee - walker->new_frames) + 1; i-- > 0;) {
        if (walker->new_frames[i].frame.sp <= lowest_address)
            break;
        walker->new_frames[i].frame.ip |= NEVER_MATCHES;
    }
}

/* A step that has always been right may be wrong after all. Then what it read is not to be read again. */
static void check_last_step(struct mp_walker *walker, const struct mp_new_frame *outermost, uintptr_t ip)
{
    if (outermost == walker->new_frames || outermost[-1].step.kind != MP_STEP_SIMPLE ||
        mp_step_cache_is_return_address(ip))
        return;
    mp_step_cache_judge(outermost[-1].frame.ip & ~NEVER_MATCHES, MP_STEP_DOUBTFUL);
    never_match(walker, outermost, 0);
}

/*
 * Stores the caller of `callee` in the element after it, and returns NULL. Or else it gets to the end of the
 * stack, which begins a new last stack, and returns the outermost stack frame.
 */
static __attribute__((noinline)) struct mp_new_frame *step_with_care(struct mp_walker *walker,
                                                                     struct mp_new_frame *callee)
{
    for (bool is_in_doubt = false;; is_in_doubt = true, callee++) {
        uintptr_t ip = callee->frame.ip;
        callee->step = mp_step_cache_get(ip);
        bool is_too_deep = reaches_limit(walker, callee);
        if (is_too_deep)
            callee->step = (union mp_unwind_step){.kind = MP_STEP_OUTERMOST};
        callee->step.flags &= ~(unsigned)MP_STEP_QUICK;
        callee[1].frame = callee->frame;
        enum mp_step_outcome outcome =
            mp_step_carefully(&walker->memory, &callee[1].frame, callee->step, is_in_doubt, &callee->inputs);
        never_match(walker, callee, callee->inputs.lowest_address);
        if (outcome == MP_STEP_TAKEN && !is_in_doubt)
            return NULL;
        if (outcome == MP_STEP_TAKEN || outcome == MP_STEP_TAKEN_IN_DOUBT)
            continue;
        if (!is_in_doubt)
            check_last_step(walker, callee, ip);
        walker->end = is_too_deep                 ? MP_STACK_TOO_DEEP
                      : outcome == MP_STEP_FAILED ? MP_STACK_WALK_FAILED
                                                  : MP_STACK_WHOLE;
        walker->frames[0].hash = mp_hash_mix(0, walker->end + 1);
        return callee;
    }
}

/* Puts the new stack frames before `end` on top of `known`. */
MP_INLINE void extend_last_stack(struct mp_walker *walker, struct mp_known_frame *known,
                                 const struct mp_new_frame *end)
{
    if (known < walker->unchanged)
        walker->unchanged = known;
    uint64_t hash = known->hash;
    uintptr_t needs_fp = known->needs_fp;
    struct mp_stack_word *word = known->words_end;
    while (end-- != walker->new_frames) {
        union mp_unwind_step step = end->step;
        if (MP_LIKELY(mp_step_has(step, MP_STEP_QUICK))) {
            /* Most code uses fp for anything, and a change in what it saved is no change of the stack. */
            if (needs_fp && mp_step_has(step, MP_STEP_SAVES_FP))
                *word++ = (struct mp_stack_word){mp_step_fp_address(step, known->sp), known->fp};
            const uintptr_t *address = mp_step_return_address(step, known->sp);
            *word++ = (struct mp_stack_word){address, *address};
        } else {
            for (uint32_t i = end->inputs.word_count; i-- > 0;)
                *word++ = end->inputs.words[i];
        }
        needs_fp = mp_step_has(step, MP_STEP_SAVES_FP) ? 0 : needs_fp;
        needs_fp |= step.bits & (union mp_unwind_step){.flags = MP_STEP_FROM_FP}.bits;
        hash = extend_hash(hash, end->frame.ip);
        *++known = (struct mp_known_frame){end->frame.ip, end->frame.sp, end->frame.fp, needs_fp, hash, word};
        *hint_for(walker, known->sp) = (uint16_t)((char *)known - (char *)walker->frames);
    }
    walker->innermost = known;
}

void mp_walker_add_to_frequent(struct mp_walker *walker, uint32_t tags, uint64_t origin_hash, uint32_t slot)
{
    const struct mp_known_frame *known = walker->innermost;
    if (known->ip & NEVER_MATCHES || (known->needs_fp && !known->fp))
        return;
    struct mp_unwind_frame frame = {known->ip, known->sp, known->needs_fp ? known->fp : 0};
    struct mp_frequent_stack stack = {.start = mp_frequent_stacks_start(frame, tags),
                                      .fp = frame.fp,
                                      .origin_hash = origin_hash,
                                      .slot = slot};
    mp_frequent_stacks_add(&walker->frequent, stack, first_word(walker, mp_walker_depth(walker)),
                           known->words_end);
}

uint64_t mp_walker_walk(struct mp_walker *walker, uintptr_t ip, uintptr_t sp, uintptr_t fp,
                        const struct mp_origin_table *origins, uint64_t tags_hash)
{
    if (MP_UNLIKELY(mp_readable_is_stale(&walker->memory)))
        forget_memory(walker);
    struct mp_unwind_frame frame = {ip, sp, fp};
    struct mp_new_frame *next = walker->new_frames;
    uint32_t max_long_walk = walker->limit.wrappers + walker->limit.others + MP_WALKER_SPARE_FRAMES;
    walker->last_new = next + ((mp_walker_is_short(walker) ? walker->limit.others : max_long_walk) - 1);
    struct mp_known_frame *known;
    /* What the new stack frames add to the hash, and do to that of their callers. */
    uint64_t inner_hash = 0, factor = 1;
    for (;; next++) {
        known = (void *)((char *)walker->frames + *hint_for(walker, frame.sp));
        if (known->ip == frame.ip && known->sp == frame.sp && known <= walker->innermost &&
            (!known->needs_fp || known->fp == frame.fp)) {
            mp_origin_table_prefetch(origins, mp_origin_hash(tags_hash, known->hash * factor + inner_hash));
            if (completes_walk(walker, known, (size_t)(next - walker->new_frames)))
                break;
        }
        next->frame = frame;
        inner_hash += frame.ip * factor;
        factor = extend_hash(factor, 0);
        union mp_unwind_step step;
        if (MP_LIKELY(mp_step_cache_find(frame.ip, &step) && next != walker->last_new &&
                      mp_step_quickly(&walker->memory, &frame, step))) {
            next->step = step;
            continue;
        }
        struct mp_new_frame *outermost = step_with_care(walker, next);
        if (outermost) {
            known = walker->frames;
            next = outermost + 1;
            break;
        }
        frame = next[1].frame;
    }
    extend_last_stack(walker, known, next);

    uint64_t hash = walker->innermost->hash;
    if (MP_UNLIKELY(walker->innermost >= walker->frames + walker->hashed_frames))
        hash -= (walker->innermost - walker->hashed_frames)->hash * walker->outer_factor;
    return hash;
}
