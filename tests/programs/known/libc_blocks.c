// expect: size=0 allocs=10 live=5 function=empty_block
// Frees blocks that the C library made and has the library resize and free its own, which must all match up.
// Blocks of no size are blocks too.
#include <execinfo.h>
#include <locale.h>
#include <malloc.h>
#include <pwd.h>

#include "common.h"

static volatile size_t nothing;

SITE void *empty_block(void)
{
    return keep(malloc(nothing));
}

int main(void)
{
    for (int i = 0; i < 5; i++) {
        free(empty_block());
        empty_block();
    }

    size_t size = 1;
    char *text = keep(malloc(size));
    FILE *maps = keep(fopen("/proc/self/maps", "r"));
    CHECK(getline(&text, &size, maps) > 0 && fclose(maps) == 0);
    free(text);
    CHECK(asprintf(&text, "%5000d", 1) == 5000);
    free(text);
    free(keep(realpath(".", NULL)));
    setlocale(LC_ALL, "C.UTF-8");
    getpwuid(0);
    malloc_trim(0);

    void *frames[8];
    int depth = backtrace(frames, 8);
    CHECK(depth >= 3);
    free(keep(backtrace_symbols(frames, depth)));
    return 0;
}
