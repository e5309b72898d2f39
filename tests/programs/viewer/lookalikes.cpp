// Zones and functions whose names could be taken for each other, and tables that are longer than a page.
#include <csignal>
#include <memprof.h>
#include <utility>

#include "common.h"

struct Matrix {
    OPAQUE void operator*(int) const
    {
        free(keep(malloc(100)));
    }
    OPAQUE void operator*=(int) const
    {
        free(keep(malloc(900)));
    }
};

OPAQUE void load(char *)
{
    free(keep(malloc(300)));
}

OPAQUE void load(char **)
{
    free(keep(malloc(500)));
}

SITE void work(size_t bytes, int milliseconds)
{
    free(keep(malloc(bytes)));
    usleep(milliseconds * 1000);
}

static void *play(void *index)
{
    memprof_thread_name(index ? "second" : "first");
    for (int round = 1; round <= 3; round++) {
        MEMPROF_ZONE("step");
        {
            MEMPROF_ZONE("physics");
            work(index ? 20 : 10, round * (index ? 2 : 1));
            MEMPROF_ZONE("collide");
            work(200, 0);
        }
        MEMPROF_ZONE("wait for physics");
        work(1, 40);
    }
    return nullptr;
}

#define ZONE_WITH(name, bytes) \
    do { \
        MEMPROF_ZONE(name); \
        work(bytes, 0); \
    } while (0)

static void odd_names()
{
    ZONE_WITH("operator*", 11);
    ZONE_WITH("operator*=", 12);
    ZONE_WITH("a/b", 13);
    ZONE_WITH("Überblick", 15);
    MEMPROF_ZONE("a");
    ZONE_WITH("b", 14);
}

// Its own peak comes first. At the heap's peak it holds only the smaller block.
SITE void *early(size_t bytes)
{
    return keep(malloc(bytes));
}

SITE void two_lines()
{
    free(keep(malloc(8)));
    free(keep(malloc(800))); // the costlier line
}

struct Music {
    OPAQUE static void update()
    {
        ZONE_WITH("music", 1);
    }
};

struct Sound {
    OPAQUE static void update()
    {
        MEMPROF_ZONE("sound");
    }
};

SITE void ping(int depth);

SITE void pong(int depth)
{
    ping(depth - 1);
    keep(&depth);
}

SITE void ping(int depth)
{
    free(keep(malloc(50)));
    if (depth > 0)
        pong(depth);
    keep(&depth);
}

template <int N> OPAQUE void lose_tiny()
{
    for (int i = 0; i < (N == 0 ? 20 : 1); i++)
        keep(malloc(N == 0 ? 1 : 100 + N));
}

template <int... N> void lose_tinies(std::integer_sequence<int, N...>)
{
    (lose_tiny<N>(), ...);
}

SITE void lose_large()
{
    void **owner = static_cast<void **>(keep(malloc(8)));
    *owner = keep(malloc(50 << 20));
    keep(owner);
}

SITE void fill_arena()
{
    static char *arena[64];
    for (char *&block : arena)
        memprof_track_alloc("arena", block = static_cast<char *>(keep(malloc(64))), 32);
}

int main(int argc, char **)
{
    run_threads(2, play);
    odd_names();
    Matrix() * 2;
    Matrix() *= 2;
    load(static_cast<char *>(nullptr));
    load(static_cast<char **>(nullptr));
    two_lines();
    Music::update();
    Sound::update();
    ping(3);
    for (int i = 0; i < 400; i++)
        free(keep(malloc(i == 350 ? 70000 : 2000 + i)));
    free(early(1 << 20));
    void *kept = early(640);
    fill_arena();
    lose_tinies(std::make_integer_sequence<int, 17>());
    lose_large();
    free(kept);
    if (argc > 1)
        raise(SIGSEGV);
}
