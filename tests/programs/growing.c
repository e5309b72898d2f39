/* One site for each shape that live memory can take over time. The argument is the run's length in steps. */
#include <time.h>

#include "common.h"

enum { STEP_NS = 2000000 };

struct node {
    struct node *next;
};

#define PILE(name) \
    static struct node *name##_pile; \
    SITE void name(size_t size) \
    { \
        struct node *node = keep(malloc(size)); \
        node->next = name##_pile; \
        name##_pile = node; \
    }

PILE(fast_leak)
PILE(slow_leak)
PILE(late_leak)
PILE(warm_up)
PILE(steps)
PILE(long_teeth)
PILE(short_teeth)

static void clear(struct node **pile)
{
    for (struct node *next; *pile; *pile = next) {
        next = (*pile)->next;
        free(*pile);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    long count = strtol(argv[1], NULL, 10);
    for (long step = 0; step < count; step++) {
        fast_leak(1000);
        slow_leak(100);
        if (step > count * 55 / 100)
            late_leak(5000);
        if (step < count / 2)
            warm_up(20000);
        if (step % (count * 2 / 5) == count / 10)
            steps(5000000);
        if (step % (count / 3 + 1) == 0)
            clear(&long_teeth_pile);
        long_teeth(20000);
        if (step % 16 == 0)
            clear(&short_teeth_pile);
        short_teeth(20000);
        nanosleep(&(struct timespec){.tv_nsec = STEP_NS}, NULL);
    }
    clear(&fast_leak_pile);
    return 0;
}
