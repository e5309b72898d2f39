/* The parts of mimalloc's interface that malloc has no match for. */
#include <mimalloc.h>

#include "common.h"

SITE void work_heaps(void)
{
    for (int round = 0; round < 3; round++) {
        mi_heap_t *heap = mi_heap_new();
        for (int i = 0; i < 100; i++)
            keep(mi_heap_realloc(heap, keep(mi_heap_malloc_aligned(heap, 70, 32)), 900));
        mi_heap_destroy(heap);
    }
    mi_free(keep(mi_strdup("eleven long")));
    free(keep(getenv("IS_MALLOC") ? mi_zalloc(33) : calloc(1, 33)));
}

int main(void)
{
    work_heaps();
}
