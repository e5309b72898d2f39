// expect: size=13907 allocs=7 live=7 function=leak_here
// expect: size=23903 allocs=20000 live=0 function=churn_here
// Checks, before and after allocating, that it has exactly one thread and no child process of
// any kind.
#include <dirent.h>

#include "common.h"

LEAK_AND_CHURN(13907, 23903)

static void check_alone(void)
{
    int threads = 0;
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks != NULL);
    for (struct dirent *entry; (entry = readdir(tasks)) != NULL;)
        threads += entry->d_name[0] != '.';
    closedir(tasks);
    CHECK(threads == 1);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

int main(void)
{
    check_alone();
    churn_here(20000);
    leak_here(7);
    check_alone();
    return 0;
}
