/* A library for scripted.c to load. */
#include <memprof.h>

#include "common.h"

SITE void leak_in_plug_in(int count)
{
    MEMPROF_ZONE("plug-in");
    while (count-- > 0)
        keep(malloc(4001));
}
