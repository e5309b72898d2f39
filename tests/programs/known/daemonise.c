// expect: size=11607 allocs=7 live=7 function=leak_here
// expect: size=21603 allocs=1000 live=0 function=churn_here
// Becomes a daemon by forking twice, calling setsid, changing to the root directory and
// closing every descriptor, and only then allocates. The first process adopts the daemon to
// learn how it ended.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common.h"

LEAK_AND_CHURN(11607, 21603)

static void run_daemon(void)
{
    CHECK(chdir("/") == 0);
    umask(0);
    closefrom(0);
    CHECK(open("/dev/null", O_RDWR) == 0 && dup(0) == 1 && dup(0) == 2);
    churn_here(1000);
    leak_here(6);
    exit(0);
}

int main(void)
{
    pid_t *daemon_pid = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(daemon_pid != MAP_FAILED && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    leak_here(1);
    pid_t pid = fork();
    if (pid == 0) {
        CHECK(setsid() > 0);
        pid = fork();
        if (pid == 0)
            run_daemon();
        *daemon_pid = pid;
        _exit(0);
    }
    reap(pid);
    reap(*daemon_pid);
    return 0;
}
