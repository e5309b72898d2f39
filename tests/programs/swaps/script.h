/*
 * The main loop of the programs here. Their first argument is a script, with a letter for each step:
 *   w  work: one block, of 1000 bytes the first time, then of 1001, and so on
 *   s  swap            t  swap in the program's other way, or its other window
 *   m  MEMPROF_FRAME   (  )  the start and the end of a frame
 *   c  close everything, and open it again
 *   r  d  the checkpoints `ready` and `done`
 */
#ifndef SWAPS_SCRIPT_H
#define SWAPS_SCRIPT_H

#include <memprof.h>
#include <stdbool.h>

#include "common.h"

static void open_all(const char *way), close_all(void), swap(bool is_other);

static __attribute__((noinline)) void work(void)
{
    static size_t size = 1000;
    void *volatile block = malloc(size++);
    free(block);
}

int main(int argc, char **argv)
{
    const char *way = argc > 2 ? argv[2] : "";
    open_all(way);
    for (const char *step = argv[1]; *step; step++) {
        if (*step == 'w')
            work();
        else if (*step == 's' || *step == 't')
            swap(*step == 't');
        else if (*step == 'm')
            MEMPROF_FRAME();
        else if (*step == '(' || *step == ')')
            (*step == '(' ? memprof_frame_start : memprof_frame_end)("");
        else if (*step == 'c')
            close_all(), open_all(way);
        else
            checkpoint(*step == 'r' ? "ready" : "done");
    }
    close_all();
}

#endif
