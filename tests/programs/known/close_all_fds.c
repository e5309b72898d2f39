// expect: size=11707 allocs=7 live=7 function=leak_here
// expect: size=21703 allocs=5000 live=0 function=churn_here
// Closes every descriptor above 2 and opens 16 in-memory files that take over the low numbers.
// After allocating beneath hand-written assembly, it checks that none of them was read,
// written or closed.
#include <sys/mman.h>
#include <sys/stat.h>

#include "common.h"

LEAK_AND_CHURN(11707, 21703)

/* Hand-written code with a frame pointer but no unwind information. */
void call_plainly(void (*function)(void));
#ifdef __x86_64__
__asm__(".pushsection .text\n"
        "call_plainly: push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret\n"
        ".popsection");
#else
__asm__(".pushsection .text\n"
        "call_plainly: stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret\n"
        ".popsection");
#endif

static void allocate(void)
{
    churn_here(4990);
    leak_here(7);
}

SITE void on_fresh_stack_pages(void)
{
    char gap[65536];
    call_plainly(allocate);
    keep(gap);
}

int main(void)
{
    churn_here(10);
    closefrom(3);
    for (int fd = 3; fd < 19; fd++) {
        CHECK(memfd_create("data", 0) == fd);
        CHECK(pwrite(fd, "12345678", 8, 0) == 8);
    }
    on_fresh_stack_pages();
    for (int fd = 3; fd < 19; fd++) {
        struct stat st;
        CHECK(fstat(fd, &st) == 0 && S_ISREG(st.st_mode));
        CHECK(st.st_size == 8 && lseek(fd, 0, SEEK_CUR) == 0);
    }
    return 0;
}
