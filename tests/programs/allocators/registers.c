/* Fills registers that the calling convention lets a function change, and checks that an allocator which does
 * not touch them leaves them so. */
#include "common.h"

char block[64];

__asm__(
    ".text\n.globl take\n.type take, @function\ntake: lea block(%rip), %rax\n ret\n.size take, . - take\n");

#define INTEGERS "rcx, rdx, rsi, r8, r9, r10, r11"
#define LOW_VECTORS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL_VECTORS LOW_VECTORS ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

static _Alignas(64) uint64_t before[512], after[512];

#define MOVE_ALL(vectors, move, name) \
    __asm__ volatile(".irp n, " vectors "\n" move " 64*\\n(%0), %%" name "\\n\n.endr\n" \
                     ".set at, 2048\n.irp r, " INTEGERS "\n mov at(%0), %%\\r\n.set at, at+8\n.endr\n" \
                     "sub $128, %%rsp\n mov $64, %%edi\n call take\n add $128, %%rsp\n" \
                     ".set at, 2048\n.irp r, " INTEGERS "\n mov %%\\r, at(%1)\n.set at, at+8\n.endr\n" \
                     ".irp n, " vectors "\n" move " %%" name "\\n, 64*\\n(%1)\n.endr\n" \
                     : \
                     : "r"(before), "r"(after) \
                     : "rax", "rdi", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "memory")

static OPAQUE void call_with(int vector_bytes)
{
    if (vector_bytes == 64)
        MOVE_ALL(ALL_VECTORS, "vmovdqa64", "zmm");
    else if (vector_bytes == 32)
        MOVE_ALL(LOW_VECTORS, "vmovdqa", "ymm");
    else
        MOVE_ALL(LOW_VECTORS, "movdqa", "xmm");
}

static void check_call_with(int vector_bytes)
{
    memset(after, 0, sizeof after);
    call_with(vector_bytes);
    for (size_t i = 0; i < (vector_bytes == 64 ? 32U : 16U); i++)
        CHECK(memcmp(&before[8 * i], &after[8 * i], vector_bytes) == 0);
    CHECK(memcmp(&before[256], &after[256], 7 * sizeof *before) == 0);
}

int main(void)
{
    int vector_bytes = __builtin_cpu_supports("avx512f") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
    uint64_t state = 1;
    for (size_t i = 0; i < sizeof before / sizeof *before; i++)
        before[i] = next_random(&state);
    /* The first call of each takes the slow paths, and so does one at each lap of the ring. */
    for (; vector_bytes >= 16; vector_bytes /= 2)
        for (int call = 0; call < 100000; call++)
            check_call_with(vector_bytes);
}
