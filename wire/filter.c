#include "wire/filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <string.h>

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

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

static uint32_t run(const struct sock_filter *program, size_t length, const struct seccomp_data *data)
{
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t at = 0; at < length; at++) {
        const struct sock_filter *step = &program[at];
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            a = load(step, data, memory);
            break;
        case BPF_LDX:
            x = load(step, data, memory);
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

enum mp_filter_outcome mp_filter_apply(const struct sock_filter *program, size_t length, long number,
                                       const uint64_t arguments[6])
{
    struct seccomp_data data = {.nr = (int)number, .arch = OWN_ARCH};
    memcpy(data.args, arguments, sizeof data.args);
    uint32_t action = run(program, length, &data);
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return MP_FILTER_ALLOWS;
    return action == SECCOMP_RET_ERRNO ? MP_FILTER_FAILS : MP_FILTER_MAY_KILL;
}
