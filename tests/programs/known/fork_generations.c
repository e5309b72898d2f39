// processes: 21
// expect: size=15901 allocs=21 live=21 function=handed_down
// expect: size=35903 allocs=20 live=20 function=regrown
// Twenty generations of children, each of which frees or reallocates what its ancestors allocated.
#include "common.h"

SITE void *handed_down(void)
{
    return keep(malloc(15901));
}

SITE void *regrown(void *block)
{
    return keep(realloc(block, 35903));
}

int main(void)
{
    void *grown = NULL;
    for (int generation = 0;; generation++) {
        void *block = handed_down();
        if (generation == 20)
            return 0;
        pid_t pid = fork();
        if (pid != 0) {
            reap(pid);
            return 0;
        }
        free(grown);
        grown = regrown(block);
    }
}
