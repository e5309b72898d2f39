// expect: size=15213 allocs=2 live=2 function=leak_here
// processes: 3
// Starts two copies of itself with environments of their own, and does not wait for the second.
#include <dlfcn.h>

#include "common.h"

LEAK_AND_CHURN(15213, 25211)

typedef int spawn_function(int *, const char *, const void *, const void *, char *const[], char *const[]);

int main(int argc, char **argv)
{
    if (argc > 1) {
        leak_here(1);
        return 0;
    }
    spawn_function *by_path = (spawn_function *)dlsym(RTLD_DEFAULT, "pidfd_spawn");
    spawn_function *by_search = (spawn_function *)dlsym(RTLD_DEFAULT, "pidfd_spawnp");
    if (!by_path)
        return SKIPPED;
    char *child[] = {argv[0], "child", NULL}, *variables[] = {"A=1", NULL};
    int pidfd, error = by_path(&pidfd, child[0], NULL, NULL, child, variables);
    if (error == ENOSYS)
        return SKIPPED;
    siginfo_t ending;
    CHECK(error == 0 && waitid(P_PIDFD, pidfd, &ending, WEXITED) == 0 && ending.si_status == 0);
    CHECK(by_path(&pidfd, "/missing", NULL, NULL, child, variables) == ENOENT);
    CHECK(by_search(&pidfd, child[0], NULL, NULL, child, variables) == 0);
    return 0;
}
