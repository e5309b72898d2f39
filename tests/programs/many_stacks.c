/*
 * Allocates from 8,192 stacks: many_stacks ROUNDS [wait]. The calls of `left` and `right` spell a stack's
 * number, which is one less than the size of its blocks. Every other one loses a block, and then there is a
 * snapshot.
 */
#include "common.h"
#include "memprof.h"

enum { DIGITS = 13 };

static void descend(size_t number, int digit, int loses);

SITE void left(size_t number, int digit, int loses)
{
    descend(number, digit + 1, loses);
}

SITE void right(size_t number, int digit, int loses)
{
    descend(number, digit + 1, loses);
}

static OPAQUE void descend(size_t number, int digit, int loses)
{
    if (digit == DIGITS) {
        void *block = keep(malloc(number + 1));
        free(loses ? NULL : block);
    } else {
        (number >> digit & 1 ? right : left)(number, digit, loses);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    for (long rounds = strtol(argv[1], NULL, 10); rounds-- > 0;) {
        for (size_t number = 0; number < 1 << DIGITS; number++)
            descend(number, 0, rounds == 0 && number % 2);
        if (argc > 2)
            checkpoint("waiting");
    }
    memprof_snapshot("end");
}
