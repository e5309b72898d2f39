/* Each thread loses a block and at once waits, in stack frames that lie where the allocator's just were. */
#include <poll.h>
#include <semaphore.h>

#include "common.h"

enum { WAYS = 4, THREADS = 3 * WAYS };

static void *volatile dropped[THREADS];
static sem_t never, has_lost;
static int silent_pipe[2];

SITE void lose(intptr_t index)
{
    static const size_t sizes[] = {40, 300, 9000};
    dropped[index] = malloc(sizes[index / WAYS]);
    dropped[index] = NULL;
}

static OPAQUE void read_into_unwritten_buffer(void)
{
    char buffer[256];
    CHECK(read(silent_pipe[0], buffer, sizeof buffer) >= 0);
}

static void *work(void *argument)
{
    intptr_t index = (intptr_t)argument;
    /* The first allocation of a thread takes a far deeper path. */
    for (int i = 0; i < 3; i++)
        lose(index);
    sem_post(&has_lost);
    if (index % WAYS == 0)
        sleep(1000);
    else if (index % WAYS == 1)
        poll(NULL, 0, -1);
    else if (index % WAYS == 2)
        sem_wait(&never);
    else
        read_into_unwritten_buffer();
    return NULL;
}

int main(void)
{
    CHECK(pipe(silent_pipe) == 0 && sem_init(&never, 0, 0) == 0 && sem_init(&has_lost, 0, 0) == 0);
    for (intptr_t i = 0; i < THREADS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, work, (void *)i) == 0);
        sem_wait(&has_lost);
    }
    return 0;
}
