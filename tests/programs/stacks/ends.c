/* For x86-64. Allocates beneath each way in which a stack can end. The size says which. */
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "common.h"

enum { PAGE_BYTES = 4096, STACK_BYTES = 64 << 10, REPEATS = 100 };

static size_t size;

SITE void allocate(void)
{
    for (int i = 0; i < REPEATS; i++)
        free(keep(malloc(size)));
}

/*
 * Each calls `allocate`. The first three are the ways in which fiber libraries start a job on the stack at
 * `top`.
 */
void start_by_call(void *top), start_by_jump(void *top), start_with_null(void *top);
void without_tables(uintptr_t fp), with_frame_pointer(void), with_wrong_tables(uintptr_t word);

#define FUNCTION(name, body) \
    ".type " #name ", @function\n" #name ":\n" body "\n.size " #name ", . - " #name "\n"
#define WITH_TABLES(body) ".cfi_startproc\n" body "\n.cfi_endproc"

__asm__(".text\n" FUNCTION(start_by_call,
                           WITH_TABLES("push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call allocate;"
                                       "mov %rbx, %rsp; pop %rbx; ret")));
__asm__(FUNCTION(start_by_jump, WITH_TABLES("push %rbx; mov %rsp, %rbx; mov %rdi, %rsp;"
                                            "lea finish(%rip), %rax; push %rax; jmp allocate;"
                                            ".fill 8, 1, 0xcc")));
__asm__(FUNCTION(finish, WITH_TABLES("mov %rbx, %rsp; pop %rbx; ret")));
__asm__(FUNCTION(start_with_null, WITH_TABLES("push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; push $0; push $0;"
                                              "call allocate; mov %rbx, %rsp; pop %rbx; ret")));
__asm__(FUNCTION(without_tables, "push %rbp; mov %rdi, %rbp; call allocate; pop %rbp; ret"));
__asm__(FUNCTION(with_frame_pointer, "push %rbp; mov %rsp, %rbp; call allocate; pop %rbp; ret"));
__asm__(FUNCTION(with_wrong_tables, WITH_TABLES("push %rdi; call allocate; pop %rdi; ret")));

SITE void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        allocate();
    keep(&size);
}

SITE void *thread_main(void *unused)
{
    allocate();
    return unused;
}

SITE void handler(int number)
{
    allocate();
    keep(&number);
}

static char *map_stack(void)
{
    char *stack =
        mmap(NULL, STACK_BYTES + PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    return memset(stack, 0x5a, STACK_BYTES + PAGE_BYTES);
}

/* The fiber's stack lies just below the frame pointer that it inherits. */
SITE void run_context(void)
{
    static ucontext_t fiber, caller;
    char stack[12 << 10];
    keep(__builtin_frame_address(0));
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, allocate, 0);
    CHECK(swapcontext(&caller, &fiber) == 0);
}

/* What lies above the fiber's stack can be read at first, and then cannot. */
SITE void lose_memory_above(bool by_unmapping)
{
    char *top = map_stack() + STACK_BYTES;
    start_by_call(top);
    CHECK((by_unmapping ? munmap(top, PAGE_BYTES) : mprotect(top, PAGE_BYTES, PROT_NONE)) == 0);
    start_by_call(top);
}

int main(void)
{
    size = 7001, allocate();
    size = 7002, run_threads(1, thread_main);
    size = 7003, run_context();
    size = 7004, lose_memory_above(true), lose_memory_above(false);
    size = 7005, start_by_jump(map_stack() + STACK_BYTES);
    size = 7006, start_with_null(map_stack() + STACK_BYTES);

    CHECK(sigaltstack(&(stack_t){.ss_sp = map_stack(), .ss_size = STACK_BYTES}, NULL) == 0);
    CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
    size = 7007, raise(SIGUSR1);

    size = 7008, with_frame_pointer();
    size = 7009, without_tables(16), without_tables(0x5a5a5a5a5a5a5a58);
    /* Local variables that look like a saved frame pointer and a return address. */
    uintptr_t text[] = {0, (uintptr_t)getenv("PATH")}, callback[] = {0, (uintptr_t)handler}, empty[] = {0, 0};
    without_tables((uintptr_t)text), without_tables((uintptr_t)callback), without_tables((uintptr_t)empty);
    without_tables(0);
    static unsigned char like_a_call[32] = {[11] = 0xe8};
    uintptr_t global[] = {0, (uintptr_t)&like_a_call[16]};
    without_tables((uintptr_t)global);
    size = 7010, with_wrong_tables(42), with_wrong_tables((uintptr_t)&size);
    size = 7011, recurse(240);
    size = 7012, recurse(300), recurse(5000), recurse(301);
    return 0;
}
