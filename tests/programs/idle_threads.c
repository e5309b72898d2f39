/*
 * A pool of threads that work in bursts: idle_threads THREADS ROUNDS
 *
 * The test gets a turn before the first burst and after each. Two more threads never quite rest.
 */
#include <memprof.h>
#include <stdatomic.h>

#include "common.h"

LEAK_AND_CHURN(1007, 2003)

enum { BURST_BLOCKS = 7001, TEXT_BYTES = 8000 };

static pthread_barrier_t barrier;
static long rounds;
static atomic_bool is_over;
static atomic_long tick_count;

static void *work(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        pthread_barrier_wait(&barrier);
        churn_here(BURST_BLOCKS);
        leak_here(1);
        pthread_barrier_wait(&barrier);
    }
    pthread_barrier_wait(&barrier);
    return unused;
}

SITE void *tick_here(void *text)
{
    for (; !is_over; tick_count++) {
        free(keep(malloc(5)));
        if (text)
            memprof_message(text);
        usleep(text ? 700000 : 4000);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    long count = strtol(argv[1], NULL, 10);
    rounds = strtol(argv[2], NULL, 10);
    static char text[TEXT_BYTES + 1];
    memset(text, 'x', TEXT_BYTES);
    pthread_t tickers[2], worker;
    CHECK(pthread_barrier_init(&barrier, NULL, count + 1) == 0);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&tickers[i], NULL, tick_here, i ? text : NULL) == 0);
    checkpoint("waiting");
    for (long i = 0; i < count; i++)
        CHECK(pthread_create(&worker, NULL, work, NULL) == 0);
    for (long round = 0; round < rounds; round++) {
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        checkpoint("waiting");
    }
    is_over = 1;
    for (int i = 0; i < 2; i++)
        CHECK(pthread_join(tickers[i], NULL) == 0);
    memprof_plot("ticks", (double)tick_count);
    return 0;
}
