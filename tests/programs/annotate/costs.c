/* Tests find lines by their comments. */
#include "buffers.h"
#include "memprof.h"

SITE void callee(void)
{
    free(keep(malloc(300)));
}

SITE void recurse(int levels)
{
    if (levels > 0)
        recurse(levels - 1); /* recursion */
    else
        free(keep(malloc(50))); /* bottom */
    keep(&levels);              /* so that the recursion is no loop */
}

SITE int no_cost(int first, int second)
{
    return first * second + 7;
}

void *volatile held;

SITE void subject(int count)
{
    MEMPROF_ZONE("loading");
    for (int i = 0; i < count; i++) {
        free(keep(malloc(100))); /* churn */
        callee();                /* call */
    }
    held = malloc(1000);  /* held */
    free(new_buffer(40)); /* inlined */
    keep(malloc(7));      /* lost */
}

int main(void)
{
    subject(10);
    memprof_message("second");
    subject(5);
    recurse(3);
    return no_cost(0, 0) - 7;
}
