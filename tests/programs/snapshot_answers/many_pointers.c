/* Takes a snapshot of few blocks with many pointers. */
#include "common.h"
#include "memprof.h"

enum { POINTERS = 300000, TARGETS = 1000 };

void **g_table;

int main(void)
{
    g_table = keep(malloc(POINTERS * sizeof(void *)));
    for (int i = 0; i < POINTERS; i++)
        g_table[i] = i < TARGETS ? keep(malloc(8)) : g_table[i - TARGETS];
    memprof_snapshot(NULL);
    return 0;
}
