#include "preload/recording/pool_scopes.h"

#include "preload/recording/mapping_notes.h"
#include "preload/recording/note.h"
#include "wire/arch_context.h"
#include "wire/hash.h"

/*
 * A token is the number of its record's use, and the record's index. Where no record was free it is *plain*:
 * the use is 0, and the index is the outer pool, to which its end simply goes back.
 */
enum { INDEX_BITS = 18, RECORDS = 1 << INDEX_BITS, USES = (1 << (32 - INDEX_BITS)) - 1, PLAIN = MP_NAME_IDS };
enum { PROBES = 64, PROBES_IN_A_ROW = 16, MAX_OWN_STACK_BYTES = 8 << 20 };

/* Only the thread that runs its chain changes or frees it. Any other just says that it has ended. */
struct scope {
    _Atomic uint32_t token; /* 0 while it is free */
    _Atomic uint32_t ended_token;
    uint32_t outer_token;
    uint16_t outer_pool, use;
    uintptr_t sp;
};

extern void *__libc_stack_end;

__thread uint32_t mp_pool_scope;
static __thread uint32_t innermost_token, next_index, seen_foreign_ends;

static struct scope *_Atomic records;
static _Atomic uint32_t foreign_ends, first_users;
static _Atomic bool has_run_out;

bool mp_pool_scopes_are_used(void)
{
    return records != NULL;
}

/* NULL unless it is open. */
static struct scope *find(uint32_t token)
{
    struct scope *all = records;
    return all && token >= RECORDS && all[token % RECORDS].token == token ? &all[token % RECORDS] : NULL;
}

static void release(struct scope *scope)
{
    next_index = (uint32_t)(scope - records);
    atomic_store_explicit(&scope->token, 0, memory_order_release);
}

/* Threads begin far apart, and then mostly use the same few records again. */
static struct scope *claim(void)
{
    struct scope *all =
        records ? records : mp_mapping_notes_map_once((void *_Atomic *)&records, RECORDS * sizeof *all);
    uint32_t index = next_index ? next_index : ++first_users * 4 * PROBES_IN_A_ROW;
    for (uint32_t probe = 1; all && probe <= PROBES; probe++, index++) {
        struct scope *scope = &all[index %= RECORDS];
        uint32_t none = 0, use = (scope->use + mp_id_base / MP_NAME_IDS * 97) % USES + 1;
        if (!scope->token &&
            atomic_compare_exchange_strong(&scope->token, &none, use << INDEX_BITS | index)) {
            scope->use = (uint16_t)((scope->use + 1) % USES);
            next_index = index;
            return scope;
        }
        if (probe % PROBES_IN_A_ROW == 0)
            index = (uint32_t)(mp_hash_mix(index, mp_counter()) >> (64 - INDEX_BITS));
    }
    if (!atomic_exchange(&has_run_out, true))
        mp_note_problem(MP_PROBLEM_LIMIT, "with some 200000 pool scopes open, further ones are not checked"
                                          " for ending out of turn");
    return NULL;
}

uint32_t mp_pool_scopes_enter(const char *pool)
{
    uint32_t pool_id = mp_name_id(pool);
    if (!mp_control)
        return 0;
    struct scope *scope = claim();
    uint32_t token = PLAIN | mp_pool_scope;
    if (MP_LIKELY(scope)) {
        scope->ended_token = 0;
        scope->outer_token = innermost_token;
        scope->outer_pool = (uint16_t)mp_pool_scope;
        scope->sp = mp_stack_pointer();
        atomic_signal_fence(memory_order_seq_cst);
        innermost_token = token = scope->token;
    }
    mp_pool_scope = pool_id;
    return token;
}

/* `inner` is the scope just inside it, or NULL. */
static void unlink_scope(struct scope *scope, struct scope *inner)
{
    if (inner) {
        inner->outer_token = scope->outer_token;
        inner->outer_pool = scope->outer_pool;
    } else {
        innermost_token = scope->outer_token;
        mp_pool_scope = scope->outer_pool;
    }
    atomic_signal_fence(memory_order_seq_cst);
    release(scope);
}

/* A thread's stack lies below its descriptor, and the first thread's below the program's arguments. */
static bool is_on_threads_stack(uintptr_t sp)
{
    uintptr_t descriptor = (uintptr_t)__builtin_thread_pointer();
    bool is_first = descriptor == mp_freeze_guide.state.first_thread_pointer;
    return (is_first ? (uintptr_t)__libc_stack_end : descriptor) - sp < MAX_OWN_STACK_BYTES;
}

/*
 * A later scope that is open as an earlier one ends was jumped out of, or is another fiber's, and may never
 * end. So it ends now, unless it is that of the code which has resumed the fiber or coroutine that is
 * running.
 */
static bool outlives(const struct scope *later, const struct scope *ending, uintptr_t sp)
{
    return ending && is_on_threads_stack(later->sp) &&
           (!is_on_threads_stack(ending->sp) || (later->sp > ending->sp && later->sp > sp));
}

/* Ends the scopes inside the one with that token. Returns the outermost of those that stay, or NULL. */
static struct scope *end_inner_scopes(uint32_t token, const struct scope *ending, uintptr_t sp)
{
    struct scope *kept = NULL;
    for (struct scope *scope = find(innermost_token), *outer; scope && scope->token != token; scope = outer) {
        outer = find(scope->outer_token);
        if (outlives(scope, ending, sp))
            kept = scope;
        else
            unlink_scope(scope, kept);
    }
    return kept;
}

/* A context that is resumed twice can leave a chain in any shape, hence the limit. */
static bool is_in_chain(uint32_t token)
{
    const struct scope *scope = find(innermost_token);
    for (int steps = 0; scope && scope->token != token && steps < RECORDS; steps++)
        scope = find(scope->outer_token);
    return scope && scope->token == token;
}

static __attribute__((noinline)) void leave_out_of_turn(uint32_t token, uintptr_t sp)
{
    struct scope *scope = find(token);
    if (token == 0) {
        /* It began before the recording, and so before all others. */
        mp_pool_scopes_go_back(0);
    } else if (token < RECORDS) {
        mp_pool_scope = token % PLAIN;
    } else if (scope && is_in_chain(token)) {
        unlink_scope(scope, end_inner_scopes(token, scope, sp));
        mp_note_problem(
            MP_PROBLEM_UNBALANCED_POOL,
            "a pool scope ended before a later one, as after longjmp or a switch of fibers that was"
            " not announced; blocks may be in the wrong pool until then");
    } else if (scope) {
        scope->ended_token = token;
        foreign_ends++;
        mp_control->epoch++;
        mp_note_problem(MP_PROBLEM_UNBALANCED_POOL,
                        "a pool scope ended on another thread or fiber than it began on; blocks may be in the"
                        " wrong pool until then");
    }
}

void mp_pool_scopes_leave(uint32_t token)
{
    struct scope *scope = token == innermost_token ? find(token) : NULL;
    if (MP_LIKELY(scope))
        unlink_scope(scope, NULL);
    else if (mp_control)
        leave_out_of_turn(token, mp_stack_pointer());
}

static void drop_ended(void)
{
    struct scope *inner = NULL, *scope = find(innermost_token);
    for (int steps = 0; scope && steps < RECORDS; steps++) {
        struct scope *outer = find(scope->outer_token);
        if (scope->ended_token == scope->token)
            unlink_scope(scope, inner);
        else
            inner = scope;
        scope = outer;
    }
}

void mp_pool_scopes_refresh(void)
{
    uint32_t count = foreign_ends;
    if (MP_LIKELY(count == seen_foreign_ends))
        return;
    seen_foreign_ends = count;
    drop_ended();
}

uint64_t mp_pool_scopes_save(void)
{
    return innermost_token | mp_pool_scope ? (uint64_t)innermost_token << 32 | (mp_id_base + mp_pool_scope)
                                           : 0;
}

void mp_pool_scopes_restore(uint64_t saved)
{
    uint32_t token = (uint32_t)(saved >> 32);
    bool holds = !token || find(token);
    innermost_token = holds ? token : 0;
    mp_pool_scope = holds ? mp_id_from_program((uint32_t)saved) : 0;
    if (MP_UNLIKELY(foreign_ends))
        drop_ended();
}

void mp_pool_scopes_go_back(uint64_t saved)
{
    uint32_t token = (uint32_t)(saved >> 32);
    if (token && !is_in_chain(token))
        return;
    end_inner_scopes(token, NULL, 0);
    mp_pool_scopes_restore(saved);
}
