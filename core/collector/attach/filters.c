#include "core/collector/attach/filters.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define CALL(name, ...) \
    { \
#name, SYS_##name, \
        { \
            __VA_ARGS__ \
        } \
    }

/* With the arguments that a filter is likely to look at. */
static const struct system_call {
    const char *name;
    int number;
    uint64_t arguments[6];
} needed[] =
    {
        CALL(mmap, 0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK),
        CALL(mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE),
        CALL(mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS),
        CALL(mmap, 0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED),
        CALL(mprotect, 0, 4096, PROT_READ | PROT_WRITE),
        CALL(madvise, 0, 4096, MADV_WIPEONFORK),
        CALL(madvise, 0, 4096, MADV_DONTFORK),
        CALL(madvise, 0, 4096, MADV_DONTDUMP),
        CALL(madvise, 0, 4096, MADV_DONTNEED),
        CALL(mremap, 0, 4096, 8192, MREMAP_MAYMOVE),
        CALL(munmap, 0),
        CALL(memfd_create, 0, MFD_CLOEXEC),
        CALL(openat, (uint64_t)AT_FDCWD, 0, O_RDONLY | O_CLOEXEC),
        CALL(read, 0),
        CALL(newfstatat, 0),
        CALL(readlinkat, 0),
        CALL(close, 0),
        CALL(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC),
        CALL(sendto, 0),
        CALL(recvmsg, 0),
        CALL(ppoll, 0),
        CALL(futex, 0, FUTEX_WAIT),
        CALL(futex, 0, FUTEX_WAKE),
        CALL(rt_sigprocmask, 0),
        CALL(getpid, 0),
        CALL(getppid, 0),
        CALL(gettid, 0),
        CALL(tgkill, 0),
},
  optional[] = {
      CALL(prctl, PR_GET_NAME),
      CALL(prctl, PR_SET_NAME),
      CALL(prctl, PR_GET_CHILD_SUBREAPER),
      CALL(mincore, 0),
      CALL(rt_sigaction, 0),
      CALL(rt_sigtimedwait, 0),
      CALL(rt_tgsigqueueinfo, 0),
      CALL(clone, 0),
      CALL(close_range, 0),
      CALL(setsid, 0),
      CALL(kill, 0),
      CALL(wait4, 0),
};

static uint32_t calculate(uint16_t operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return -a;
    }
}

static bool compare(uint16_t operation, uint32_t a, uint32_t b)
{
    return operation == BPF_JEQ   ? a == b
           : operation == BPF_JGT ? a > b
           : operation == BPF_JGE ? a >= b
                                  : (a & b) != 0;
}

static uint32_t load(const struct sock_filter *step, const struct seccomp_data *data, const uint32_t *memory)
{
    uint32_t value = step->k;
    if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof *data - sizeof value)
        memcpy(&value, (const char *)data + step->k, sizeof value);
    return BPF_MODE(step->code) == BPF_MEM   ? memory[step->k % BPF_MEMWORDS]
           : BPF_MODE(step->code) == BPF_LEN ? sizeof *data
                                             : value;
}

/* Runs a program that the kernel has accepted. */
static uint32_t run(const struct sock_filter *program, long length, const struct system_call *call)
{
    struct seccomp_data data = {.nr = call->number, .arch = AUDIT_ARCH_X86_64};
    memcpy(data.args, call->arguments, sizeof data.args);
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (long at = 0; at < length; at++) {
        const struct sock_filter *step = &program[at];
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            a = load(step, &data, memory);
            break;
        case BPF_LDX:
            x = load(step, &data, memory);
            break;
        case BPF_ST:
            memory[step->k % BPF_MEMWORDS] = a;
            break;
        case BPF_STX:
            memory[step->k % BPF_MEMWORDS] = x;
            break;
        case BPF_ALU:
            a = calculate(BPF_OP(step->code), a, operand);
            break;
        case BPF_JMP:
            at += BPF_OP(step->code) == BPF_JA              ? step->k
                  : compare(BPF_OP(step->code), a, operand) ? step->jt
                                                            : step->jf;
            break;
        case BPF_RET:
            return (BPF_RVAL(step->code) == BPF_A ? a : step->k) & SECCOMP_RET_ACTION_FULL;
        default:
            a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

static bool allows(uint32_t action)
{
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

char *mp_filters_obstacle(pid_t tid, bool *is_sandboxed)
{
    g_autofree struct sock_filter *program = g_new(struct sock_filter, BPF_MAXINSNS);
    long length;
    for (uintptr_t index = 0; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program)) > 0;
         index++) {
        for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
            if (!allows(run(program, length, &needed[i])))
                return g_strdup_printf("its seccomp filter forbids %s, which the shim needs; allow that "
                                       "call, or start the program under memprof run",
                                       needed[i].name);
        for (size_t i = 0; i < G_N_ELEMENTS(optional); i++) {
            uint32_t action = run(program, length, &optional[i]);
            *is_sandboxed |= !allows(action) && action != SECCOMP_RET_ERRNO;
        }
    }
    return errno == ENOENT
               ? NULL
               : g_strdup("it has a seccomp filter that may kill it for a call of the shim's, and that only "
                          "root can read; attach as root, from outside any container");
}
