#include "query/analysis/regrowth_evidence.h"

#include <string.h>

/*
 * A group proves that it grows blocks by growing the same one again. Two such steps are enough if they keep
 * to a rule, as in 8, 16, 32, 64. Where containers grow only once, it takes many that double exactly.
 */
enum { ENOUGH_PROOF = 6, PROOF_OF_REGULAR_STEP = 3, REMEMBERED_STEPS = 3, ENOUGH_MISSES = 2 };

/* After this many, a stack that churns is given up. */
enum { HOPELESS_MISSES = 10000 };

struct tally {
    int64_t count, smallest_size, smallest_count; /* of its blocks */
    int64_t steps;                                /* they succeeded a smaller block */
    int64_t own_steps;                            /* as steps, and that was one of the group's */
    int64_t misses;                               /* they succeeded one of the group's that was no smaller */
    int64_t late_misses;                          /* as misses, and they are above their first size */
    int64_t ends;                                 /* a chain of steps ended with them */
    int64_t restarts; /* as ends, but another chain went on from there, so it is one buffer after all */
    int64_t proof;
};

struct chain {
    const struct mp_source *makers[REMEMBERED_STEPS]; /* of its steps, the latest first */
    int64_t previous_size;
    /* Instead, for a block that has replaced the end of a chain: who made that, and the groups they share. */
    const struct mp_source *replaced;
    unsigned kinships;
};

/* The steps that led to one source's blocks, whatever they came from. */
struct history {
    int64_t steps, geometric_steps;
    int64_t repeated_steps;                /* it had just grown the same block */
    bool has_successors;                   /* larger ones */
    bool takes_turns;                      /* with other callers of one function, which grows by no rule */
    int64_t smallest_size, smallest_steps; /* the smallest block that a step led to, and how often */
    unsigned proved;                       /* the kinship of the group that proves it, or MP_KINSHIPS */
};

struct mp_regrowth_evidence {
    GArray *tallies;   /* by group */
    GArray *histories; /* by source */
};

static struct history *history_of(const mp_regrowth_evidence *evidence, const struct mp_source *source)
{
    return &MP_SLOT(evidence->histories, struct history, source->number);
}

static struct tally *tally_of(const mp_regrowth_evidence *evidence, const struct mp_source *source,
                              unsigned kinship)
{
    return &MP_SLOT(evidence->tallies, struct tally, source->grower.groups[kinship]);
}

/* By the same amount as the step before, or by nearly the same factor. */
static bool is_regular(const struct chain *chain, const struct mp_succession *step)
{
    if (!chain->makers[0])
        return false;
    double expected = (double)step->old_size * (double)step->old_size / (double)chain->previous_size;
    return step->new_size - step->old_size == step->old_size - chain->previous_size ||
           (mp_succession_is_geometric(step) && fabs((double)step->new_size - expected) <= expected / 8);
}

/* Code that is inlined in several places takes turns with itself. */
static bool has_passed_through(const struct chain *chain, const struct mp_source *source, unsigned kinship)
{
    for (int i = 0; i < REMEMBERED_STEPS && chain->makers[i]; i++) {
        if (chain->makers[i]->grower.groups[kinship] == source->grower.groups[kinship])
            return true;
    }
    return false;
}

static void count_step(mp_regrowth_evidence *evidence, const struct mp_succession *step, struct chain *chain)
{
    bool keeps_rule = is_regular(chain, step);
    for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++) {
        struct tally *tally = tally_of(evidence, step->new, kinship);
        if (!keeps_rule && !(step->kinships & 1U << kinship))
            continue;
        tally->steps++;
        tally->own_steps += step->kinships >> kinship & 1;
        if (has_passed_through(chain, step->new, kinship))
            tally->proof += keeps_rule ? PROOF_OF_REGULAR_STEP : 1;
        else if (kinship >= MP_SAME_4_FRAMES && step->is_adjacent)
            tally->proof += step->new_size - step->old_size == step->old_size;
    }
    history_of(evidence, step->old)->has_successors = true;
    struct history *history = history_of(evidence, step->new);
    if (history->steps++ == 0 || step->new_size < history->smallest_size) {
        history->smallest_size = step->new_size;
        history->smallest_steps = 0;
    }
    history->smallest_steps += step->new_size == history->smallest_size;
    history->repeated_steps += has_passed_through(chain, step->new, MP_SAME_STACK);
    history->geometric_steps += mp_succession_is_geometric(step);
    memmove(chain->makers + 1, chain->makers, sizeof chain->makers - sizeof chain->makers[0]);
    chain->makers[0] = step->new;
    chain->previous_size = step->old_size;
}

static void end(void *data, void *ended)
{
    g_autofree struct chain *chain = ended;
    for (unsigned kinship = 0; chain && chain->makers[0] && kinship < MP_KINSHIPS; kinship++)
        tally_of(data, chain->makers[0], kinship)->ends++;
}

static void *count_miss(mp_regrowth_evidence *evidence, const struct mp_succession *step, struct chain *chain)
{
    for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++)
        tally_of(evidence, step->new, kinship)->misses += step->kinships >> kinship & 1;
    struct tally *own = tally_of(evidence, step->new, MP_SAME_STACK);
    own->late_misses += step->new_size > step->new->smallest_size && step->kinships >> MP_SAME_STACK;
    if (own->late_misses >= MAX(HOPELESS_MISSES, own->own_steps / 2) && !step->new->grower.container)
        step->new->is_passed_over = step->new->is_dead_end = true;
    struct chain next = {.replaced = chain ? chain->makers[0] : NULL, .kinships = step->kinships};
    end(evidence, chain);
    return next.replaced ? g_memdup2(&next, sizeof next) : NULL;
}

static void *follow(void *data, const struct mp_succession *step, void *old_chain)
{
    struct chain *chain = old_chain;
    if (step->is_realloc) {
        end(data, chain);
        return NULL;
    }
    if (chain && chain->replaced) {
        for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++)
            tally_of(data, chain->replaced, kinship)->restarts += chain->kinships >> kinship & 1;
        chain->replaced = NULL;
    }
    if (step->new_size <= step->old_size)
        return count_miss(data, step, chain);
    chain = chain ? chain : g_new0(struct chain, 1);
    count_step(data, step, chain);
    return chain;
}

static void count_blocks(mp_regrowth_evidence *evidence, const struct mp_source *source)
{
    for (unsigned kinship = 0; kinship < MP_KINSHIPS; kinship++) {
        struct tally *tally = tally_of(evidence, source, kinship);
        if (source->count > 0 && (tally->count == 0 || source->smallest_size < tally->smallest_size)) {
            tally->smallest_size = source->smallest_size;
            tally->smallest_count = 0;
        }
        tally->smallest_count += source->smallest_size == tally->smallest_size ? source->smallest_count : 0;
        tally->count += source->count;
    }
}

/*
 * Where containers grow, a block is hardly ever succeeded by one that is no larger; or, if most stay small,
 * each block above the first size has come from a smaller one. Chance gives about half in both tests.
 */
static bool looks_like_growth(const struct tally *tally)
{
    if (tally->restarts > 0 && 2 * tally->restarts >= tally->ends)
        return false;
    return 4 * tally->misses < tally->own_steps ||
           4 * tally->steps >= 3 * (tally->count - tally->smallest_count);
}

static bool is_refuted(const struct tally *tally)
{
    return tally->misses + tally->restarts >= ENOUGH_MISSES && !looks_like_growth(tally);
}

/*
 * The narrowest group that has something to say decides. A wide one may be all that goes through some
 * wrapper, so it speaks only for a source whose own steps look right.
 */
static unsigned find_proof(const mp_regrowth_evidence *evidence, const struct mp_source *source)
{
    const struct history *history = history_of(evidence, source);
    bool looks_right =
        4 * history->geometric_steps >= 3 * MAX(history->steps, source->count - source->smallest_count);
    unsigned widest = looks_right ? MP_SAME_CODE : MP_SAME_4_FRAMES;
    for (unsigned kinship = MP_KINSHIPS; kinship-- > widest;) {
        const struct tally *tally = tally_of(evidence, source, kinship);
        if (tally->proof >= ENOUGH_PROOF && looks_like_growth(tally))
            return kinship;
        if (is_refuted(tally))
            break;
    }
    return MP_KINSHIPS;
}

static bool takes_turns(const mp_regrowth_evidence *evidence, const struct mp_source *source)
{
    const struct history *history = history_of(evidence, source);
    return history->repeated_steps >= ENOUGH_PROOF && 2 * history->repeated_steps >= source->count &&
           2 * tally_of(evidence, source, MP_SAME_STACK)->own_steps < history->steps &&
           looks_like_growth(tally_of(evidence, source, MP_SAME_CODE));
}

mp_regrowth_evidence *mp_regrowth_evidence_gather(mp_successions *successions)
{
    mp_regrowth_evidence *evidence = g_new(mp_regrowth_evidence, 1);
    evidence->tallies = g_array_new(FALSE, TRUE, sizeof(struct tally));
    evidence->histories = g_array_new(FALSE, TRUE, sizeof(struct history));
    mp_successions_walk(successions, &(struct mp_succession_handler){.follow = follow, .end = end}, evidence);
    const GPtrArray *sources = mp_successions_sources(successions);
    for (guint i = 0; i < sources->len; i++)
        count_blocks(evidence, sources->pdata[i]);
    for (guint i = 0; i < sources->len; i++) {
        struct mp_source *source = sources->pdata[i];
        struct history *history = history_of(evidence, source);
        history->proved = find_proof(evidence, source);
        history->takes_turns = takes_turns(evidence, source);
        source->is_passed_over |=
            history->steps == 0 || (history->proved == MP_KINSHIPS && !history->takes_turns &&
                                    source->grower.container == MP_OTHER_CONTAINER);
        source->is_dead_end |= source->is_passed_over && !history->has_successors;
    }
    return evidence;
}

void mp_regrowth_evidence_free(mp_regrowth_evidence *evidence)
{
    g_array_unref(evidence->tallies);
    g_array_unref(evidence->histories);
    g_free(evidence);
}

/* The standard library's containers need no proof where they do exactly what they are known to do. */
static bool is_known_step(const struct mp_succession *step)
{
    int64_t gain = step->new_size - step->old_size;
    int64_t terminator_bytes = step->old_size % 4 == 0 ? 4 : 1;
    switch (step->new->grower.container) {
    case MP_VECTOR:
        return gain == step->old_size;
    case MP_STRING:
        return step->is_adjacent && step->kinships && gain >= step->old_size - terminator_bytes;
    case MP_HASH_TABLE:
        return step->is_adjacent && (step->kinships || mp_succession_is_geometric(step));
    default:
        return false;
    }
}

/* A container's first block is often followed by the free of some temporary. */
static bool is_first_block(const mp_regrowth_evidence *evidence, const struct mp_succession *step)
{
    const struct history *history = history_of(evidence, step->new);
    if (step->new_size != step->new->smallest_size || (step->kinships && step->new->grower.container))
        return false;
    return history->smallest_size != step->new_size ||
           2 * history->smallest_steps <= step->new->smallest_count ||
           (!step->kinships && step->new_size == tally_of(evidence, step->new, MP_SAME_CODE)->smallest_size);
}

bool mp_regrowth_is_evident(const mp_regrowth_evidence *evidence, const struct mp_succession *step)
{
    if (is_first_block(evidence, step))
        return false;
    const struct history *history = history_of(evidence, step->new);
    if (is_known_step(step) || (history->takes_turns && step->is_adjacent && step->kinships))
        return true;
    if (history->proved == MP_KINSHIPS)
        return false;
    if (step->kinships >> MP_SAME_4_FRAMES)
        return history->proved >= MP_SAME_4_FRAMES || mp_succession_is_geometric(step);
    return mp_succession_is_geometric(step) && 2 * history->geometric_steps >= history->steps &&
           !is_refuted(tally_of(evidence, step->old, MP_SAME_STACK));
}
