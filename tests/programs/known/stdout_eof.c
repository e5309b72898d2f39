// expect: size=14007 allocs=6 live=6 function=leak_here
// expect: size=24003 allocs=300 live=0 function=churn_here
// Runs two copies of itself with standard output on a pipe. The pipe must reach end of file as
// soon as the first copy has ended, and as soon as the second, still running, has closed it.
#include <fcntl.h>
#include <poll.h>

#include "common.h"

LEAK_AND_CHURN(14007, 24003)

static void run_copy(char *mode)
{
    int out[2], in[2];
    char got[8];
    CHECK(pipe2(out, O_CLOEXEC) == 0 && pipe2(in, O_CLOEXEC) == 0);
    char *self = own_path();
    pid_t pid = fork();
    if (pid == 0) {
        CHECK(dup2(in[0], 0) == 0 && dup2(out[1], 1) == 1);
        execl(self, self, mode, (char *)NULL);
        _exit(127);
    }
    close(out[1]);
    close(in[0]);
    CHECK(read(out[0], got, sizeof got) == 3);

    int ends = strcmp(mode, "ends") == 0;
    if (ends)
        reap(pid);
    struct pollfd pipe_end = {.fd = out[0], .events = POLLIN};
    CHECK(poll(&pipe_end, 1, ends ? 0 : 5000) == 1 && read(out[0], got, sizeof got) == 0);
    close(out[0]);
    close(in[1]);
    if (!ends)
        reap(pid);
}

int main(int argc, char **argv)
{
    churn_here(100);
    leak_here(2);
    if (argc > 1) {
        char c;
        CHECK(write(1, "ok\n", 3) == 3);
        if (strcmp(argv[1], "closes") == 0)
            CHECK(close(1) == 0 && read(0, &c, 1) == 0);
        return 0;
    }
    run_copy("ends");
    run_copy("closes");
    return 0;
}
