#include "core/store/read_ahead.h"

#include <signal.h>

struct mp_read_ahead {
    GThread *thread;
    GAsyncQueue *started, *finished; /* each carries the struct itself */
    struct mp_chunk *chunk;          /* NULL ends the thread */
    uint32_t columns;
    struct mp_unpacker *unpackers[2];
    unsigned turn;
};

static void *unpack_chunks(void *data)
{
    struct mp_read_ahead *ahead = data;
    while (g_async_queue_pop(ahead->started) && ahead->chunk) {
        for (int column = 0; column < MP_CHUNK_COLUMNS; column++) {
            if (ahead->columns >> column & 1)
                mp_chunk_column(ahead->chunk, column);
        }
        ahead->chunk->asked_columns = 0;
        g_async_queue_push(ahead->finished, ahead);
    }
    return NULL;
}

struct mp_read_ahead *mp_read_ahead_new(void)
{
    if (g_get_num_processors() < 2)
        return NULL;
    struct mp_read_ahead *ahead = g_new(struct mp_read_ahead, 1);
    *ahead = (struct mp_read_ahead){.started = g_async_queue_new(),
                                    .finished = g_async_queue_new(),
                                    .unpackers = {mp_unpacker_new(), mp_unpacker_new()}};
    /* The extension runs in other people's programs, whose signals must reach their own threads. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    ahead->thread = g_thread_try_new(NULL, unpack_chunks, ahead, NULL); /* naming it needs prctl */
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!ahead->thread)
        g_clear_pointer(&ahead, mp_read_ahead_free);
    return ahead;
}

void mp_read_ahead_free(struct mp_read_ahead *ahead)
{
    mp_read_ahead_start(ahead, NULL, 0);
    g_clear_pointer(&ahead->thread, g_thread_join);
    g_async_queue_unref(ahead->started);
    g_async_queue_unref(ahead->finished);
    for (size_t i = 0; i < G_N_ELEMENTS(ahead->unpackers); i++)
        mp_unpacker_free(ahead->unpackers[i]);
    g_free(ahead);
}

struct mp_unpacker *mp_read_ahead_unpacker(struct mp_read_ahead *ahead)
{
    return ahead->unpackers[ahead->turn++ % G_N_ELEMENTS(ahead->unpackers)];
}

void mp_read_ahead_start(struct mp_read_ahead *ahead, struct mp_chunk *chunk, uint32_t columns)
{
    ahead->chunk = chunk;
    ahead->columns = columns;
    g_async_queue_push(ahead->started, ahead);
}

void mp_read_ahead_wait(struct mp_read_ahead *ahead)
{
    g_async_queue_pop(ahead->finished);
}
