// expect: size=13307 allocs=12 live=12 function=leak_here
// expect: size=23303 allocs=600 live=0 function=churn_here
// Allocates from beneath code generated at run time, which has no unwind information.
// That code uses the frame pointer register for other values, among them addresses that cannot
// be read.
#include <sys/mman.h>

#include "common.h"

LEAK_AND_CHURN(13307, 23303)

static void callback(void)
{
    churn_here(50);
    leak_here(1);
}

#ifdef __x86_64__
static const unsigned char stub[] = {
    0x55,             /* push %rbp */
    0x48, 0x89, 0xf5, /* mov %rsi, %rbp */
    0xff, 0xd7,       /* call *%rdi */
    0x5d,             /* pop %rbp */
    0xc3,             /* ret */
};
#else
static const uint32_t stub[] = {
    0xa9bf7bfd, /* stp x29, x30, [sp, -16]! */
    0xaa0103fd, /* mov x29, x1 */
    0xd63f0000, /* blr x0 */
    0xa8c17bfd, /* ldp x29, x30, [sp], 16 */
    0xd65f03c0, /* ret */
};
#endif

int main(void)
{
    char *code = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    for (int i = 0; i < 6; i++)
        memcpy(code + 32 * i, stub, sizeof stub);
    __builtin___clear_cache(code, code + 4096);
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    CHECK(mprotect(code + 4096, 4096, PROT_NONE) == 0);

    uintptr_t loop[2] = {(uintptr_t)loop, (uintptr_t)code + 6};
    uintptr_t values[6] = {
        (uintptr_t)__builtin_frame_address(0),
        (uintptr_t)loop,
        0,
        16,
        (uintptr_t)code + 4096,
        0x5a5a5a5a5a5a5a5a,
    };
    /* Each value goes through a fresh copy of the code and then through the first copy. */
    for (int i = 0; i < 6; i++) {
        ((void (*)(void (*)(void), uintptr_t))(code + 32 * i))(callback, values[i]);
        ((void (*)(void (*)(void), uintptr_t))code)(callback, values[i]);
    }
    return 0;
}
