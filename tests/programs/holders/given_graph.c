/*
 * Builds each graph of its input and takes a snapshot of it. A graph is its number of nodes, the targets of
 * the six globals, and for each node its kind and the targets of its six pointers; -1 is NULL. Node n has
 * NODE_BYTES + n bytes, and an account of its own.
 */
#include <memprof.h>

#include "common.h"

enum { MAX_NODES = 200, POINTERS = 6, NODE_BYTES = 1000 };

#define DEFINE_KIND(name) \
    struct name { \
        struct red *p0; \
        struct green *p1; \
        struct blue *p2; \
        struct red *p3; \
        struct green *p4; \
        struct blue *p5; \
        char rest[]; \
    }; \
    SITE void *make_##name(size_t size) \
    { \
        return keep(calloc(1, size)); \
    }
DEFINE_KIND(red)
DEFINE_KIND(green)
DEFINE_KIND(blue)

struct red *g0, *g3;
struct green *g1, *g4;
struct blue *g2, *g5;

static uintptr_t hidden[MAX_NODES];
static int count;

OPAQUE static void *make_at_depth(int depth, int kind, size_t size)
{
    void *(*const makers[])(size_t) = {make_red, make_green, make_blue};
    return keep(depth ? make_at_depth(depth - 1, kind, size) : makers[kind](size));
}

static int read_number(void)
{
    char word[16];
    return scanf("%15s", word) == 1 ? (int)strtol(word, NULL, 10) : 0;
}

static void *node_at(int index)
{
    return index < 0 ? NULL : (void *)~hidden[index]; /* NOLINT(performance-no-int-to-ptr) */
}

/* A thread that has ended leaves no pointers in registers or on a stack. */
static void *build(void *unused)
{
    int globals[POINTERS], targets[MAX_NODES][POINTERS];
    while (count > 0)
        free(node_at(--count));
    int wanted = read_number();
    for (int i = 0; i < POINTERS; i++)
        globals[i] = wanted ? read_number() : -1;
    for (; count < wanted; count++) {
        hidden[count] = ~(uintptr_t)make_at_depth(count, read_number(), NODE_BYTES + (size_t)count);
        for (int i = 0; i < POINTERS; i++)
            targets[count][i] = read_number();
    }
    for (int node = 0; node < count; node++)
        for (int i = 0; i < POINTERS; i++)
            ((void **)node_at(node))[i] = node_at(targets[node][i]);
    g0 = node_at(globals[0]);
    g1 = node_at(globals[1]);
    g2 = node_at(globals[2]);
    g3 = node_at(globals[3]);
    g4 = node_at(globals[4]);
    g5 = node_at(globals[5]);
    return unused;
}

int main(void)
{
    for (;;) {
        pthread_t builder;
        CHECK(pthread_create(&builder, NULL, build, NULL) == 0 && pthread_join(builder, NULL) == 0);
        if (count == 0)
            return 0;
        memprof_snapshot("graph");
    }
}
