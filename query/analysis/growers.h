/* What a stack tells of the code that may have grown a container there. */
#ifndef MP_ANALYSIS_GROWERS_H
#define MP_ANALYSIS_GROWERS_H

#include "query/analysis/stacks.h"

/*
 * A container's blocks come from one piece of code, which has many callers and may allocate through wrappers
 * that nobody knows. So stacks are put into groups by more and more of their frames.
 */
enum mp_kinship {
    MP_SAME_CODE, /* the line that allocates; in the standard library, the element type */
    MP_SAME_2_FRAMES,
    MP_SAME_4_FRAMES,
    MP_SAME_STACK,
    MP_KINSHIPS,
};

/* The standard library's functions that allocate only to grow. */
enum mp_container { MP_OTHER_CONTAINER, MP_VECTOR, MP_STRING, MP_HASH_TABLE };

struct mp_grower {
    uint32_t groups[MP_KINSHIPS]; /* from 1; no two kinships share a number */
    enum mp_container container;
    int bucket_bytes;    /* of a C++ hash table; otherwise 0 */
    bool is_typed;       /* all blocks of one element type are in its MP_SAME_CODE group */
    bool hides_wrappers; /* as in format 2: a vector and the strings in it can have the same stack */
};

typedef struct mp_growers mp_growers;

mp_growers *mp_growers_new(void);
void mp_growers_free(mp_growers *growers);

/* Tracked blocks share no group with those of the heap. */
struct mp_grower mp_grower_of(mp_growers *growers, const struct mp_stack *whole, bool tracked);

#endif
