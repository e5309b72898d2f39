#include "query/analysis/growers.h"

#include <string.h>

#include "core/base/table.h"
#include "core/symbols/names.h"

/* How far out a container's own functions can be, inlined ones and an allocator's included. */
enum { MOST_INNER_FRAMES = 24 };

enum role {
    KNOWN = 1 << 0,
    GROWS_VECTOR = 1 << 1,
    GROWS_STRING = 1 << 2,
    GROWS_BUCKETS = 1 << 3,
    GROWS_RUST_TABLE = 1 << 4,
    GETS_MEMORY = 1 << 5, /* for a container itself, and not for an element */
    NAMES_TYPE = 1 << 6,
    OF_STRING = 1 << 7,
};

/* Those of libstdc++, then of libc++ and Rust. */
static const struct {
    const char *method;
    uint8_t roles;
} methods[] = {
    {"_M_realloc_insert", GROWS_VECTOR},
    {"_M_realloc_append", GROWS_VECTOR},
    {"_M_mutate", GROWS_STRING},
    {"_M_rehash", GROWS_BUCKETS},
    {"_M_rehash_aux", GROWS_BUCKETS},
    {"_M_allocate", GETS_MEMORY},
    {"allocate", GETS_MEMORY | NAMES_TYPE},
    {"__push_back_slow_path", GROWS_VECTOR},
    {"__emplace_back_slow_path", GROWS_VECTOR},
    {"__grow_by", GROWS_STRING},
    {"__grow_by_and_replace", GROWS_STRING},
    {"__rehash", GROWS_BUCKETS},
    {"__do_rehash", GROWS_BUCKETS},
    {"__split_buffer", GETS_MEMORY},
    {"reserve_rehash", GROWS_RUST_TABLE},
};

struct mp_growers {
    GArray *roles;          /* uint8_t, by function_number */
    struct mp_table groups; /* their numbers, by a hash of what their stacks share */
};

mp_growers *mp_growers_new(void)
{
    mp_growers *growers = g_new(mp_growers, 1);
    growers->roles = g_array_new(FALSE, TRUE, sizeof(uint8_t));
    mp_table_init(&growers->groups);
    return growers;
}

void mp_growers_free(mp_growers *growers)
{
    g_array_unref(growers->roles);
    mp_table_destroy(&growers->groups);
    g_free(growers);
}

static uint8_t find_roles(const char *function)
{
    g_autofree char *plain = mp_name_plain(function);
    const char *colon = strrchr(plain, ':'), *method = colon ? colon + 1 : plain;
    uint8_t roles = strstr(plain, "::basic_string::") ? KNOWN | OF_STRING : KNOWN;
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        roles |= g_str_equal(method, methods[i].method) ? methods[i].roles : 0;
    return strchr(function, '<') ? roles : roles & ~NAMES_TYPE;
}

static uint8_t roles_of(mp_growers *growers, const struct mp_stack_frame *frame)
{
    if (!frame->is_standard)
        return 0;
    uint8_t *roles = &MP_SLOT(growers->roles, uint8_t, frame->function_number);
    if (!*roles)
        *roles = find_roles(frame->function);
    return *roles;
}

/* An element's constructor also allocates beneath the function that grows a vector. */
static void find_container(mp_growers *growers, const struct mp_stack *stack, struct mp_grower *grower)
{
    bool is_own_memory = true;
    for (int i = 0; stack && i < MOST_INNER_FRAMES && !grower->container; i++, stack = stack->callers) {
        uint8_t roles = roles_of(growers, stack->frame);
        if (roles & GROWS_STRING)
            grower->container = MP_STRING;
        else if (roles & (GROWS_BUCKETS | GROWS_RUST_TABLE))
            grower->container = MP_HASH_TABLE;
        else if (roles & GROWS_VECTOR && is_own_memory)
            grower->container = MP_VECTOR;
        grower->bucket_bytes = roles & GROWS_BUCKETS ? (int)sizeof(uint64_t) : 0;
        is_own_memory = roles & GETS_MEMORY || (stack->frame->wrapper && !stack->frame->is_standard);
    }
}

/* The copies of an inlined line count as one. */
static uint64_t hash_line(const struct mp_stack_frame *frame)
{
    return frame->line > 0 ? mp_hash_mix(mp_hash_mix(1, frame->function_number), (uint64_t)frame->line)
                           : mp_hash_mix(2, frame->number);
}

static uint64_t hash_code(mp_growers *growers, const struct mp_stack *stack, struct mp_grower *grower)
{
    while (stack->callers && stack->frame->wrapper && !stack->frame->is_standard)
        stack = stack->callers;
    for (const struct mp_stack *inner = stack; inner && inner->frame->is_standard; inner = inner->callers) {
        uint8_t roles = roles_of(growers, inner->frame);
        /* Strings allocate in many functions, most of them in a library without debug information. */
        if (roles & OF_STRING || (roles & NAMES_TYPE && strstr(inner->frame->function, "allocator<char>::")))
            return OF_STRING;
        grower->is_typed = roles & NAMES_TYPE;
        if (grower->is_typed)
            return hash_line(inner->frame);
    }
    return hash_line(stack->frame);
}

/* Of the wrappers and `count` frames after them, not counting inlined ones. */
static uint64_t hash_frames(const struct mp_stack *stack, int count)
{
    uint64_t hash = 0;
    for (; stack && count > 0; stack = stack->callers) {
        hash = mp_hash_mix(hash, stack->frame->number + 1);
        count -= !stack->frame->inlined && !stack->frame->wrapper;
    }
    return hash;
}

static uint32_t number_group(mp_growers *growers, uint64_t hash)
{
    struct mp_slot *slot = mp_table_probe(&growers->groups, hash | 1);
    if (slot->key)
        return (uint32_t)slot->number;
    uint32_t number = growers->groups.count + 1;
    mp_table_fill(&growers->groups, slot, (struct mp_slot){.key = hash | 1, .number = number});
    return number;
}

struct mp_grower mp_grower_of(mp_growers *growers, const struct mp_stack *whole, bool tracked)
{
    struct mp_grower grower = {0};
    find_container(growers, whole, &grower);
    const uint64_t hashes[MP_KINSHIPS] = {[MP_SAME_CODE] = hash_code(growers, whole, &grower),
                                          [MP_SAME_2_FRAMES] = hash_frames(whole, 2),
                                          [MP_SAME_4_FRAMES] = hash_frames(whole, 4),
                                          [MP_SAME_STACK] = whole->number};
    for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++)
        grower.groups[kinship] =
            number_group(growers, mp_hash_mix(mp_hash_mix(1 + 2 * kinship + tracked, 0), hashes[kinship]));
    return grower;
}
