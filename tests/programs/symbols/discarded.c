/* The linker drops `unused` but leaves its lines, which then reach from address 0 over the other code. */
#include "common.h"

#define TIMES_8(code) code code code code code code code code

void unused(volatile int *counter)
{
    TIMES_8(TIMES_8(TIMES_8(++*counter; ++*counter;)))
}

int main(void)
{
    keep(malloc(4001)); /* kept */
    return 0;
}
