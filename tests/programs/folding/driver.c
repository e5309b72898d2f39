/* A library that allocates many calls below its entry point. */
#include "common.h"

#define LAYER(name, callee) \
    static OPAQUE void *name(size_t size) \
    { \
        return keep(callee(size)); \
    }

LAYER(layer_1, malloc)
LAYER(layer_2, layer_1)
LAYER(layer_3, layer_2)
LAYER(layer_4, layer_3)
LAYER(layer_5, layer_4)
LAYER(layer_6, layer_5)
LAYER(layer_7, layer_6)
LAYER(layer_8, layer_7)
LAYER(layer_9, layer_8)

SITE void *driver_upload(size_t size)
{
    return keep(layer_9(size));
}
