// build: -pthread
// expect: size=15307 allocs=4 live=4 function=leak_here
// A second thread calls exec, three times over, while the main thread is busy allocating.
#include "common.h"

LEAK_AND_CHURN(15307, 25303)

static char next_stage[2];

static void *replace_image(void *self)
{
    leak_here(1);
    usleep(2000);
    if (next_stage[0] == '4')
        exit(0);
    execl(self, self, next_stage, (char *)NULL);
    _exit(127);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    next_stage[0] = (char)(argc > 1 ? argv[1][0] + 1 : '1');
    CHECK(pthread_create(&thread, NULL, replace_image, argv[0]) == 0);
    for (;;)
        churn_here(1000);
}
