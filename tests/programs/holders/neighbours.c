/* Two tables side by side with like blocks, and a global that has the program's name. */
#include <memprof.h>

#include "common.h"

enum { SLOTS = 8 };

static struct {
    void **first[SLOTS], **second[SLOTS];
} tables;

struct {
    char padding[0x4000];
    void *block;
} neighbours;

SITE void **make_node(void)
{
    void **node = keep(malloc(32));
    *node = keep(malloc(100));
    return node;
}

int main(void)
{
    for (int i = 0; i < SLOTS; i++) {
        tables.first[i] = make_node();
        tables.second[i] = make_node();
    }
    keep(&tables);
    neighbours.block = keep(malloc(5000));
    memprof_snapshot("full");
    return 0;
}
