// expect: size=11307 allocs=3 live=3 function=leak_here
// expect: size=21303 allocs=100 live=0 function=churn_here
// expect: size=37003 allocs=10 live=6 function=freed_in_child
// expect: size=37013 allocs=10 live=0 function=freed_in_parent
// A forked child frees blocks that its parent allocated and reuses their addresses, and leaves
// other inherited blocks alone. Neither changes what the parent has freed or leaked.
#include "common.h"

LEAK_AND_CHURN(11307, 21303)

SITE void *freed_in_child(void)
{
    return keep(malloc(37003));
}
SITE void *freed_in_parent(void)
{
    return keep(malloc(37013));
}

int main(void)
{
    void *a[10], *b[10];
    for (int i = 0; i < 10; i++) {
        a[i] = freed_in_child();
        b[i] = freed_in_parent();
    }
    pid_t pid = fork();
    if (pid == 0) {
        for (int i = 0; i < 10; i++)
            free(a[i]);
        churn_here(100);
        leak_here(3);
        exit(0);
    }
    reap(pid);
    for (int i = 0; i < 10; i++) {
        free(b[i]);
        if (i < 4)
            free(a[i]);
    }
    return 0;
}
