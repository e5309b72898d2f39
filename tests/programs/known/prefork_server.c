// processes: 9
// expect: size=16001 allocs=400 live=40 function=handle_request
// A pre-forking server: eight workers answer requests from one socket, and are ended with SIGTERM.
#include <signal.h>
#include <sys/socket.h>

#include "common.h"

enum { WORKERS = 8, REQUESTS = 400 };

SITE void handle_request(int request)
{
    void *block = keep(malloc(16001));
    if (request % 10)
        free(block);
}

static void serve(int listener)
{
    for (int request; read(listener, &request, sizeof request) == sizeof request;) {
        handle_request(request);
        CHECK(write(listener, &request, sizeof request) == sizeof request);
    }
    _exit(1);
}

int main(void)
{
    int ends[2];
    pid_t workers[WORKERS];
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = fork();
        CHECK(workers[i] >= 0);
        if (workers[i] == 0)
            serve(ends[1]);
    }
    for (int request = 0, answer; request < REQUESTS; request++) {
        CHECK(write(ends[0], &request, sizeof request) == sizeof request);
        CHECK(read(ends[0], &answer, sizeof answer) == sizeof answer && answer == request);
    }
    for (int i = 0; i < WORKERS; i++)
        CHECK(kill(workers[i], SIGTERM) == 0 && waitpid(workers[i], NULL, 0) == workers[i]);
    return 0;
}
