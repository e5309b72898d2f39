/* The linker drops `unused` but leaves its lines, which then reach from address 0 over the other code. */
#include "common.h"

#define COUNT ++*counter;
#define TIMES_8(code) code code code code code code code code

void unused(volatile int *counter)
{
    TIMES_8(TIMES_8(TIMES_8(COUNT COUNT)))
}

int main(void)
{
    keep(malloc(4001)); /* kept */
    return 0;
}
