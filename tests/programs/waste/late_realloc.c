/* Churns for long enough to be given up on, and only then grows those blocks. */
#include "common.h"

static void *slots[64];

SITE void churn_slots(void)
{
    uint64_t random = 1;
    for (int i = 0; i < 100000; i++) {
        void **slot = &slots[next_random(&random) % 64];
        void *old = *slot;
        *slot = keep(malloc(i < 98000 ? 16 + next_random(&random) % 1000 : 100));
        free(old);
    }
}

SITE void grow_slots(void)
{
    for (int i = 0; i < 64; i++)
        slots[i] = keep(realloc(slots[i], 5000));
}

int main(void)
{
    churn_slots();
    grow_slots();
}
