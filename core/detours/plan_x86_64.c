#include "core/detours/plan.h"

#include <capstone/capstone.h>
#include <stdbool.h>
#include <string.h>

#include "core/detours/cursor.h"

enum { JUMP = 0xe9, BREAKPOINT = 0xcc, CONDITION_MASK = 0xf };

#define PUT_CODE(at, literal) mp_code_put(at, literal, sizeof(literal) - 1)

static int32_t distance(struct mp_code_cursor *at, uint64_t from, uint64_t to)
{
    int64_t difference = (int64_t)(to - from);
    at->is_out_of_reach |= difference != (int32_t)difference;
    return (int32_t)difference;
}

/* The operand that ends an instruction. */
static void put_relative(struct mp_code_cursor *at, uint64_t target)
{
    mp_code_put(at, &(int32_t){distance(at, at->address + sizeof(int32_t), target)}, sizeof(int32_t));
}

static void put_jump(struct mp_code_cursor *at, uint64_t target)
{
    mp_code_put(at, &(uint8_t){JUMP}, 1);
    put_relative(at, target);
}

/* Goes to the hook, or for a bypass to the original. r11 is free as an exported function begins. */
static void put_dispatch(struct mp_code_cursor *at, const struct mp_detour *detour)
{
    uint64_t constants[2 * MP_DETOUR_BYPASSES + 2], *next = constants;
    uint64_t original = detour->slot + MP_DETOUR_ORIGINAL_OFFSET, first = original - sizeof constants;
    uint8_t *constants_bytes = at->bytes + MP_DETOUR_ORIGINAL_OFFSET - sizeof constants;
    for (const struct mp_span *range = detour->bypasses; range < detour->bypasses + MP_DETOUR_BYPASSES;
         range++) {
        if (range->start == range->end || detour->style != MP_DETOUR_PLAIN)
            continue;
        PUT_CODE(at, "\x4c\x8b\x1c\x24\x4c\x2b\x1d"); /* mov (%rsp), %r11; sub START(%rip), %r11 */
        put_relative(at, first + (size_t)(next - constants) * sizeof *next);
        *next++ = range->start;
        PUT_CODE(at, "\x4c\x3b\x1d"); /* cmp SIZE(%rip), %r11 */
        put_relative(at, first + (size_t)(next - constants) * sizeof *next);
        *next++ = range->end - range->start;
        mp_code_put(at, (uint8_t[]){0x72, (uint8_t)(original - at->address - 2)}, 2); /* jb */
    }
    if (detour->style != MP_DETOUR_PLAIN) {
        if (detour->style == MP_DETOUR_WITH_ARGUMENT)
            PUT_CODE(at, "\x4c\x8b\x0d"); /* mov CONTEXT(%rip), %r9 */
        else
            PUT_CODE(at, "\xff\x35"); /* push CONTEXT(%rip) */
        put_relative(at, first + (size_t)(next - constants) * sizeof *next);
        *next++ = detour->context;
    }
    PUT_CODE(at, "\xff\x25"); /* jmp *HOOK(%rip) */
    put_relative(at, first + (size_t)(next - constants) * sizeof *next);
    *next++ = detour->hook;
    memcpy(constants_bytes, constants, (size_t)(next - constants) * sizeof *next);
}

static bool is_in(const cs_insn *instruction, int group)
{
    return instruction->id && memchr(instruction->detail->groups, group, instruction->detail->groups_count);
}

/* 0 unless it jumps to, or calls, a fixed address. */
static uint64_t target_of(const cs_insn *instruction)
{
    return is_in(instruction, CS_GRP_BRANCH_RELATIVE) ? (uint64_t)instruction->detail->x86.operands[0].imm
                                                      : 0;
}

static void put_copy(struct mp_code_cursor *at, const cs_insn *instruction)
{
    const cs_x86 *details = &instruction->detail->x86;
    uint8_t *copy = at->bytes;
    mp_code_put(at, instruction->bytes, instruction->size);
    for (const cs_x86_op *operand = details->operands; operand < details->operands + details->op_count;
         operand++) {
        if (operand->type != X86_OP_MEM || operand->mem.base != X86_REG_RIP)
            continue;
        uint64_t target = instruction->address + instruction->size + (uint64_t)operand->mem.disp;
        memcpy(copy + details->encoding.disp_offset, &(int32_t){distance(at, at->address, target)},
               sizeof(int32_t));
    }
}

/* The callee returns into the function itself, where exceptions and stack walks know their way. */
static void put_call(struct mp_code_cursor *at, const cs_insn *call)
{
    uint64_t after = call->address + call->size;
    PUT_CODE(at, "\xff\x35\x05\x00\x00\x00"); /* push the word after the jump */
    put_jump(at, target_of(call));
    mp_code_put(at, &after, sizeof after);
}

/* False if it would not do the same in another place. */
static bool put_moved(struct mp_code_cursor *at, const cs_insn *instruction)
{
    uint64_t target = target_of(instruction);
    if (!instruction->id || is_in(instruction, CS_GRP_INT) || (is_in(instruction, CS_GRP_CALL) && !target))
        return false;
    const uint8_t *opcode = instruction->detail->x86.opcode;
    uint8_t condition = opcode[0] == 0x0f ? opcode[1] - 0x80 : opcode[0] - 0x70;
    if (!target) {
        put_copy(at, instruction);
    } else if (instruction->id == X86_INS_CALL) {
        put_call(at, instruction);
    } else if (instruction->id == X86_INS_JMP) {
        put_jump(at, target);
    } else if (condition <= CONDITION_MASK) {
        mp_code_put(at, (uint8_t[]){0x0f, 0x80 | condition}, 2);
        put_relative(at, target);
    } else {
        return false;
    }
    return true;
}

static const char *move_start(csh disassembler, cs_insn *instruction, const struct mp_detour *detour,
                              const uint8_t *code, struct mp_code_cursor *at)
{
    uint64_t address = detour->function, end = address + detour->size_bytes,
             jump_end = address + MP_DETOUR_JUMP_BYTES;
    size_t left_bytes = detour->size_bytes + MP_DETOUR_PADDING_BYTES;
    while (address < jump_end && cs_disasm_iter(disassembler, &code, &left_bytes, &address, instruction)) {
        if (instruction->address >= end && instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3)
            return "it is too short to hold a jump";
        if (instruction->address < end && !put_moved(at, instruction))
            return "it begins with an instruction that cannot be moved";
    }
    put_jump(at, address);
    return at->is_out_of_reach ? "no memory is free near it" : NULL;
}

/* A call of its own start is recursion, which a hook may see. A jump there is a loop. */
static bool jumps_into_start(csh disassembler, cs_insn *instruction, const struct mp_detour *detour,
                             const uint8_t *code)
{
    uint64_t address = detour->function;
    for (size_t left_bytes = detour->size_bytes;
         cs_disasm_iter(disassembler, &code, &left_bytes, &address, instruction);) {
        uint64_t offset = target_of(instruction) - detour->function;
        if (offset < MP_DETOUR_JUMP_BYTES && (offset || instruction->id != X86_INS_CALL))
            return true;
    }
    return false;
}

static const char *plan_original(const struct mp_detour *detour, const uint8_t *code,
                                 struct mp_code_cursor at)
{
    csh disassembler;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler) != CS_ERR_OK)
        return "the disassembler did not start";
    cs_option(disassembler, CS_OPT_DETAIL, CS_OPT_ON);
    /* It does not know every vector instruction, and then goes on at the next byte. */
    cs_option(disassembler, CS_OPT_SKIPDATA, CS_OPT_ON);
    cs_insn *instruction = cs_malloc(disassembler);
    const char *obstacle = jumps_into_start(disassembler, instruction, detour, code)
                               ? "it jumps back into its first instructions"
                               : move_start(disassembler, instruction, detour, code, &at);
    cs_free(instruction, 1);
    cs_close(&disassembler);
    return obstacle;
}

const char *mp_detour_plan(struct mp_detour *detour, const uint8_t *code, uint8_t slot[MP_DETOUR_SLOT_BYTES])
{
    struct mp_code_cursor original = {slot + MP_DETOUR_ORIGINAL_OFFSET,
                                      detour->slot + MP_DETOUR_ORIGINAL_OFFSET, false};
    memset(slot, BREAKPOINT, MP_DETOUR_SLOT_BYTES);
    memset(detour->jump, 0, sizeof detour->jump);
    memcpy(detour->original, code, sizeof detour->original);
    const char *obstacle =
        detour->size_bytes ? plan_original(detour, code, original) : "its size is not known";
    if (obstacle) {
        put_jump(&original, detour->function);
    } else {
        put_dispatch(&(struct mp_code_cursor){slot, detour->slot, false}, detour);
        put_jump(&(struct mp_code_cursor){detour->jump, detour->function, false}, detour->slot);
    }
    return obstacle;
}
