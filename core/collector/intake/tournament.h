/*
 * Tells which of several entrants has the highest score, as scores change. Unlike a heap it has no branch to
 * mispredict, which matters when the winner changes with every event.
 */
#ifndef MP_INTAKE_TOURNAMENT_H
#define MP_INTAKE_TOURNAMENT_H

#include <glib.h>

#include "wire/arch.h"

/* An entrant is a number from 0. A key is its score with that number below it, or negative if it is out. */
struct mp_tournament {
    int64_t *keys;      /* [i] is the higher of [2 * i] and [2 * i + 1] */
    int64_t winner_key; /* in the place of [1] */
    unsigned rounds;
};

/* All are out at first. The keys lie in `room`, an array of int64_t. */
static inline struct mp_tournament mp_tournament_begin(GArray *room, size_t entrant_count)
{
    unsigned rounds = g_bit_storage(MAX(entrant_count, 1) - 1);
    g_array_set_size(room, 2U << rounds);
    return (struct mp_tournament){memset(room->data, -1, room->len * sizeof(int64_t)), -1, rounds};
}

/* A negative score puts the entrant out. Scores that leave no room for its number count as equal. */
MP_INLINE void mp_tournament_set(struct mp_tournament *tournament, size_t entrant, int64_t score)
{
    int64_t highest = INT64_MAX >> tournament->rounds,
            key = (int64_t)((uint64_t)score << tournament->rounds | entrant);
    if (MP_UNLIKELY((uint64_t)score > (uint64_t)highest))
        key = score < 0 ? -1 : highest << tournament->rounds | (int64_t)entrant;
    for (size_t node = ((size_t)1 << tournament->rounds) + entrant; node > 1; node /= 2) {
        tournament->keys[node] = key;
        key = MAX(key, tournament->keys[node ^ 1]);
    }
    tournament->winner_key = key;
}

/* These two are negative if there is none. */

MP_INLINE ptrdiff_t mp_tournament_entrant(struct mp_tournament tournament, int64_t key)
{
    return key < 0 ? -1 : key & ((INT64_C(1) << tournament.rounds) - 1);
}

MP_INLINE ptrdiff_t mp_tournament_winner(struct mp_tournament tournament)
{
    return mp_tournament_entrant(tournament, tournament.winner_key);
}

MP_INLINE ptrdiff_t mp_tournament_runner_up(struct mp_tournament tournament, size_t winner)
{
    int64_t key = -1;
    for (size_t node = ((size_t)1 << tournament.rounds) + winner; node > 1; node /= 2)
        key = MAX(key, tournament.keys[node ^ 1]);
    return mp_tournament_entrant(tournament, key);
}

#endif
