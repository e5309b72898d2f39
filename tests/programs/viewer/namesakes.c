/* Built three times: as two files that each have a static init(), and as a library that one of them calls. */
#include "common.h"

void from_library(void);
void start_other(void);

#if defined(LIBRARY)
SITE void from_library(void)
{
    free(keep(malloc(33)));
}
#elif defined(OTHER)
#line 1 "other.c"
static SITE void init(void)
{
    free(keep(malloc(700)));
}

SITE void start_other(void)
{
    init();
    keep("");
}
#else
static SITE void init(void)
{
    free(keep(malloc(50)));
}

int main(int argc, char **argv)
{
    start_other();
    init();
    for (int i = 0; i < argc; i++) {
        keep(argv[i]);
        from_library();
    }
    return 0;
}
#endif
