// Frees blocks of each family and makes new ones: before, between and after two checkpoints.
#include <malloc.h>

#include "common.h"

struct alignas(64) Wide {
    char bytes[64];
};

SITE void replace_all()
{
    static int *number;
    static Wide *wide;
    static void *page;
    delete number;
    delete wide;
    free(page);
    number = static_cast<int *>(keep(new int));
    wide = static_cast<Wide *>(keep(new Wide));
    page = keep(valloc(100));
}

int main(int count, char **)
{
    replace_all();
    if (count > 1)
        checkpoint("ready");
    for (int i = 0; i < 10; i++)
        replace_all();
    if (count > 1)
        checkpoint("done");
    replace_all();
}
