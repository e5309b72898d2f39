/* Holds a block from each of 4,096 stacks, which are the paths through a binary tree of calls. */
#include "common.h"

SITE void descend(int depth)
{
    if (depth == 0) {
        keep(malloc(100));
        return;
    }
    descend(depth - 1);
    keep(&depth);
    descend(depth - 1);
    keep(&depth);
}

int main(void)
{
    descend(12);
    return 0;
}
