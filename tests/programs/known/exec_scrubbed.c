// expect: size=15107 allocs=10 live=10 function=leak_here
// expect: size=25103 allocs=1000 live=0 function=churn_here
// Replaces itself through every exec function, each time with an environment that lacks the profiler's
// variables. The variable that it passes on purpose must arrive.
#include <fcntl.h>

#include "common.h"

LEAK_AND_CHURN(15107, 25103)

int main(int argc, char **argv)
{
    int stage = argc > 1 ? atoi(argv[1]) : 0;
    char *self = own_path(), next[] = {(char)('1' + stage), 0};
    char *arguments[] = {self, next, NULL};
    char *scrubbed[] = {"KEPT=yes", NULL};
    char *other_preload[] = {"KEPT=yes", "LD_PRELOAD=libm.so.6", NULL};

    const char *kept = getenv("KEPT");
    CHECK(stage == 0 || stage == 9 || (kept && strcmp(kept, "yes") == 0));
    const char *preload = getenv("LD_PRELOAD");
    CHECK(stage != 6 || (preload && strstr(preload, "libm.so.6")));
    churn_here(100);
    leak_here(1);
    CHECK(clearenv() == 0 && putenv(scrubbed[0]) == 0);

    if (stage == 0)
        execve(self, arguments, scrubbed);
    if (stage == 1)
        execle(self, self, next, (char *)NULL, scrubbed);
    if (stage == 2)
        execvpe(self, arguments, scrubbed);
    if (stage == 3)
        fexecve(open(self, O_RDONLY | O_CLOEXEC), arguments, scrubbed);
    if (stage == 4)
        execveat(AT_FDCWD, self, arguments, scrubbed, 0);
    if (stage == 5)
        execve(self, arguments, other_preload);
    if (stage == 6)
        execv(self, arguments);
    if (stage == 7)
        execlp(self, self, next, (char *)NULL);
    if (stage == 8 && clearenv() == 0)
        execv(self, arguments);
    CHECK(stage == 9);
    return 0;
}
