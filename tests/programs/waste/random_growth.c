/*
 * usage: random_growth SEED [wait]
 * Each of 16 functions gets a habit at random: a way to grow arrays by hand, or one that only looks like it.
 * They take turns on two threads. It prints a line for each: its name, its habit, and the steps, the bytes
 * copied and the largest size of what it grew.
 */
#include <stdbool.h>

#include "common.h"

enum { ACTORS = 16, THREADS = 2, SLOTS = 12, TURNS = 12000, MOST_BYTES = 20000, PARTS = 3 };

enum habit {
    /* These grow. */
    DOUBLE,
    ADD_HALF,
    ADD_CONSTANT,
    FIT_EXACTLY,
    COPY_ELEMENTS,
    DOUBLE_ONCE,
    REALLOC,
    /* These do not. */
    KEEP_SIZE,
    ANY_SIZE,
    POWERS_OF_TWO,
    CYCLE,
    FREE_FIRST,
    TOGGLE,
    QUEUE,
    BATCH,
    PIPELINE,
    HABIT_COUNT,
};

struct array {
    void *block, *parts[PARTS];
    size_t size;
};

struct actor {
    enum habit habit;
    void *(*allocate)(size_t);
    unsigned slot_count, turn;
    uint64_t random;
    struct array arrays[SLOTS];
    size_t steps, bytes, largest;
};

static struct actor actors[THREADS][ACTORS];

/* An engine's wrappers, which no profiler knows. */
SITE void *heap_take(size_t size)
{
    return keep(malloc(size));
}

SITE void *memory_take(size_t size)
{
    return keep(heap_take(size));
}

static size_t below(struct actor *actor, size_t limit)
{
    return next_random(&actor->random) % limit;
}

static size_t next_size(struct actor *actor, size_t size)
{
    switch (actor->habit) {
    case ADD_HALF:
        return size ? size + size / 2 : 32;
    case ADD_CONSTANT:
        return size + 400;
    case FIT_EXACTLY:
        return size + 1 + below(actor, 900);
    case KEEP_SIZE:
        return 4096;
    case POWERS_OF_TWO:
        return (size_t)16 << below(actor, 6);
    case CYCLE:
        return 1000 + actor->turn / actor->slot_count % 7 * 100;
    default:
        return actor->habit <= REALLOC ? (size ? 2 * size : 24) : 16 + below(actor, 3000);
    }
}

#define INLINE static inline __attribute__((always_inline))

INLINE void grow(struct actor *actor, struct array *array)
{
    if (array->size > (actor->habit == DOUBLE_ONCE ? 24 : MOST_BYTES) || below(actor, 40) == 0) {
        free(array->block);
        array->block = NULL;
        array->size = 0;
        return;
    }
    struct array old = *array;
    array->size = next_size(actor, old.size);
    if (actor->habit == REALLOC) {
        array->block = keep(realloc(old.block, array->size));
    } else {
        array->block = keep(actor->allocate(array->size));
        for (int i = 0; actor->habit == COPY_ELEMENTS && i < PARTS; i++)
            array->parts[i] = keep(actor->allocate(20 + i * 37));
        for (int i = 0; actor->habit == COPY_ELEMENTS && i < PARTS; i++)
            free(old.parts[i]);
        free(old.block);
    }
    actor->steps += old.size > 0;
    actor->bytes += old.size;
    if (old.size > 0 && array->size > actor->largest)
        actor->largest = array->size;
}

INLINE void convert(struct actor *actor)
{
    size_t size = 100 + below(actor, 1000);
    void *file = keep(actor->allocate(size));
    void *pixels = keep(actor->allocate(4 * size));
    free(file);
    void *texture = keep(actor->allocate(13 * size));
    free(pixels);
    free(texture);
}

INLINE void act(struct actor *actor)
{
    bool is_in_order = actor->habit == QUEUE || actor->habit == CYCLE;
    struct array *array =
        &actor->arrays[is_in_order ? actor->turn % actor->slot_count : below(actor, actor->slot_count)];
    void *old = array->block;
    if (actor->habit <= REALLOC) {
        grow(actor, array);
    } else if (actor->habit == PIPELINE) {
        convert(actor);
    } else if (actor->habit == BATCH) {
        for (unsigned i = 0; i < actor->slot_count; i++)
            actor->arrays[i].block = keep(actor->allocate((size_t)64 << i));
        for (unsigned i = 0; i < actor->slot_count; i++)
            free(actor->arrays[i].block);
    } else if (actor->habit == FREE_FIRST || actor->habit == TOGGLE) {
        free(old);
        array->block = old && actor->habit == TOGGLE ? NULL : keep(actor->allocate(next_size(actor, 0)));
    } else {
        array->block = keep(actor->allocate(next_size(actor, 0)));
        free(old);
    }
    actor->turn++;
}

#define NAMES(X) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j) X(k) X(l) X(m) X(n) X(o) X(p)
#define AS_FUNCTION(name) \
    SITE void actor_##name(struct actor *actor) \
    { \
        act(actor); \
    }
#define AS_POINTER(name) actor_##name,
NAMES(AS_FUNCTION)

static void *take_turns(void *index)
{
    static void (*const functions[ACTORS])(struct actor *) = {NAMES(AS_POINTER)};
    struct actor *own = actors[(intptr_t)index];
    for (int turn = 0; turn < TURNS; turn++) {
        size_t next = below(own, ACTORS);
        functions[next](&own[next]);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    uint64_t random = strtoull(argv[1], NULL, 10);
    for (int i = 0; i < ACTORS; i++) {
        struct actor actor = {.habit = next_random(&random) % HABIT_COUNT};
        actor.allocate = (void *(*[])(size_t)){malloc, heap_take, memory_take}[next_random(&random) % 3];
        actor.slot_count = next_random(&random) % 2 ? 1 : SLOTS;
        for (int thread = 0; thread < THREADS; thread++) {
            actor.random = next_random(&random);
            actors[thread][i] = actor;
        }
    }
    run_threads(THREADS, take_turns);
    if (argc > 2)
        checkpoint("waiting");
    for (int thread = 0; thread < THREADS; thread++) {
        for (int i = 0; i < ACTORS; i++) {
            const struct actor *actor = &actors[thread][i];
            printf("actor_%c %d %zu %zu %zu\n", 'a' + i, actor->habit, actor->steps, actor->bytes,
                   actor->largest);
        }
    }
}
