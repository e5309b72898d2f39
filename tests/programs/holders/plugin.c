/* Its thread-local storage is too large for the loader's reserve, and so lies on the heap. */
#include "common.h"

__thread struct {
    char room[8000];
    int *numbers;
} t_plugin;
double *g_plugin;

void fill(void)
{
    t_plugin.numbers = keep(calloc(1, 400));
    g_plugin = keep(calloc(1, 800));
}
