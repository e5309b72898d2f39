/* extremes CASE [LIBRARY]: builds a heap that strains one limit, and takes a snapshot. */
#include <dlfcn.h>
#include <memprof.h>

#include "common.h"

enum { ITEMS = 200000, MEMBERS = 2500 };

struct item {
    struct item *next;
    long *payload;
};

struct item *g_list;
long **g_index;

/* clang gives each member a symbol of its own. */
static struct {
    char *first;
    long count;
    short *second;
} g_split;

#define TEN(x) *x##0, *x##1, *x##2, *x##3, *x##4, *x##5, *x##6, *x##7, *x##8, *x##9
#define FIFTY(x) TEN(x##0), TEN(x##1), TEN(x##2), TEN(x##3), TEN(x##4)
#define HALF_THOUSAND(x) \
    FIFTY(x##0), FIFTY(x##1), FIFTY(x##2), FIFTY(x##3), FIFTY(x##4), FIFTY(x##5), FIFTY(x##6), FIFTY(x##7), \
        FIFTY(x##8), FIFTY(x##9)
struct {
    char HALF_THOUSAND(a), HALF_THOUSAND(b), HALF_THOUSAND(c), HALF_THOUSAND(d), HALF_THOUSAND(e);
} g_wide;

/* The dominator tree is as deep as the list is long, and every payload hangs from its top. */
SITE void deep(void)
{
    g_index = keep(calloc(ITEMS, sizeof *g_index));
    for (int i = 0; i < ITEMS; i++) {
        struct item *item = keep(malloc(sizeof *item));
        *item = (struct item){g_list, g_index[i] = keep(calloc(1, sizeof(long)))};
        g_list = item;
    }
}

SITE void wide(void)
{
    for (size_t i = 0; i < MEMBERS; i++) {
        void *block = keep(calloc(1, i + 1));
        memcpy((char *)&g_wide + i * sizeof block, &block, sizeof block);
    }
}

SITE void split(void)
{
    g_split.first = keep(calloc(1, 100));
    g_split.second = keep(calloc(1, 200));
    g_split.count++;
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    if (strcmp(argv[1], "deep") == 0)
        deep();
    else if (strcmp(argv[1], "wide") == 0)
        wide();
    else if (strcmp(argv[1], "split") == 0)
        split();
    else if (strcmp(argv[1], "library") == 0)
        ((void (*)(void))dlsym(keep(dlopen(argv[2], RTLD_NOW)), "fill"))();
    memprof_snapshot(argv[1]);
    return g_split.count && g_split.first[0] + g_split.second[0];
}
