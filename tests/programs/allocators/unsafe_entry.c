/* An allocator whose free begins with a loop, which no jump may replace. */
#include "common.h"

#ifndef NAME
#define NAME(name) name
#endif

static char memory[1 << 20];
static size_t used;

SITE void *NAME(malloc)(size_t size)
{
    used += (size + 15) & -16;
    return memory + used - ((size + 15) & -16);
}

#ifdef __aarch64__
#define LOOP "1: lsr x0, x0, 1\n cbnz x0, 1b\n ret\n"
#else
#define LOOP "1: shr %rdi\n jnz 1b\n ret\n"
#endif

#define TEXT(name) #name
#define DEFINE_LOOPING(name) \
    __asm__(".text\n.globl " TEXT(name) "\n.type " TEXT(name) ", %function\n" TEXT( \
        name) ":\n" LOOP ".size " TEXT(name) ", . - " TEXT(name))

void NAME(free)(void *);
DEFINE_LOOPING(NAME(free));

int main(void)
{
    NAME(free)(keep(NAME(malloc)(10)));
}
