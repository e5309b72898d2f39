/* A library for scripted.c to load. */
#include "common.h"

SITE void leak_in_plug_in(int count)
{
    while (count-- > 0)
        keep(malloc(4001));
}
