// One thread does nearly all the work, and now and then swaps a block with another through a bare pointer.
// build: -pthread
// expect: size=4007 allocs=400 live=0 function=make_for_other
// expect: size=4009 allocs=400 live=0 function=grow_here
#include <sched.h>
#include <stdatomic.h>

#include "common.h"

enum { ROUNDS = 200, BUSY_EVENTS = 30000 };

static void *_Atomic mailboxes[2];

SITE void *make_for_other(void)
{
    return keep(malloc(4007));
}

SITE void *grow_here(void *block)
{
    return keep(realloc(block, 4009));
}

static void receive(intptr_t self)
{
    void *block;
    for (int spins = 0; !(block = atomic_load_explicit(&mailboxes[self], memory_order_acquire)); spins++)
        if (spins > 1000)
            sched_yield();
    free(grow_here(block));
    mailboxes[self] = NULL;
}

static void *work(void *index)
{
    intptr_t self = (intptr_t)index;
    for (int round = 0; round < ROUNDS; round++) {
        if (self == 0) {
            for (int i = 0; i < BUSY_EVENTS / 2; i++)
                free(keep(malloc(24)));
            mailboxes[1] = make_for_other();
            receive(0);
        } else {
            receive(1);
            mailboxes[0] = make_for_other();
        }
    }
    return NULL;
}

int main(void)
{
    run_threads(2, work);
    return 0;
}
