/* Instructions have one length here, so a detour replaces one, and the few that depend on their place are
 * known by their bits. */
#include <stdbool.h>
#include <string.h>

#include "core/detours/cursor.h"
#include "core/detours/plan.h"

#define BRANCH UINT32_C(0x14000000)
#define LOAD_LITERAL UINT32_C(0x58000000)
#define BRANCH_TO_X16 UINT32_C(0xd61f0200)
#define ANY_LANDING_PAD UINT32_C(0xd50324df) /* bti jc */

enum { INSTRUCTION_BYTES = 4, SIXTH_ARGUMENT = 5, X16 = 16, X17 = 17, LINK_REGISTER = 30 };

static void put(struct mp_code_cursor *at, uint32_t instruction)
{
    mp_code_put(at, &instruction, sizeof instruction);
}

static void put_jump(struct mp_code_cursor *at, uint64_t target)
{
    int64_t distance = (int64_t)(target - at->address) / INSTRUCTION_BYTES;
    at->is_out_of_reach |= distance < -(1 << 25) || distance >= 1 << 25;
    put(at, BRANCH | ((uint32_t)distance & 0x3ffffff));
}

/* ldr REGISTER, 8; b 12; the value. */
static void put_constant(struct mp_code_cursor *at, uint32_t to_register, uint64_t value)
{
    put(at, LOAD_LITERAL | 2 << 5 | to_register);
    put(at, BRANCH | 3);
    mp_code_put(at, &value, sizeof value);
}

static int64_t signed_field(uint32_t instruction, int lowest_bit, int bit_count)
{
    int64_t field = instruction >> lowest_bit & ((1U << bit_count) - 1);
    return field - (field >> (bit_count - 1) << bit_count);
}

/* Where a branch has its distance. */
struct field {
    int lowest_bit, bit_count;
};

static struct field branch_field(uint32_t instruction)
{
    if ((instruction & 0x7c000000) == BRANCH) /* b, bl */
        return (struct field){0, 26};
    if ((instruction & 0xff000000) == 0x54000000 ||
        (instruction & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        return (struct field){5, 19};
    return (instruction & 0x7e000000) == 0x36000000 ? (struct field){5, 14} : (struct field){0}; /* tbz */
}

static bool is_call(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000;
}

/* 0 unless it branches to a fixed address. */
static uint64_t target_of(uint32_t instruction, uint64_t address)
{
    struct field field = branch_field(instruction);
    return field.bit_count
               ? address + (uint64_t)signed_field(instruction, field.lowest_bit, field.bit_count) *
                               INSTRUCTION_BYTES
               : 0;
}

/* False if it would not do the same in another place. */
static bool put_moved(struct mp_code_cursor *at, uint32_t instruction, uint64_t address)
{
    struct field field = branch_field(instruction);
    uint64_t target = target_of(instruction, address);
    if (field.lowest_bit) {
        /* Taken, it skips the jump back. */
        put(at,
            (instruction & ~(((1U << field.bit_count) - 1) << field.lowest_bit)) | 2U << field.lowest_bit);
        put_jump(at, address + INSTRUCTION_BYTES);
        put_jump(at, target);
    } else if (target) {
        if (is_call(instruction))
            put_constant(at, LINK_REGISTER, address + INSTRUCTION_BYTES);
        put_jump(at, target);
    } else if ((instruction & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t distance = (uint64_t)signed_field(instruction, 5, 19) * 4 + (instruction >> 29 & 3);
        put_constant(at, instruction & 31,
                     instruction >> 31 ? (address & ~UINT64_C(0xfff)) + (distance << 12)
                                       : address + distance);
    } else if ((instruction & 0x3b000000) == 0x18000000 || (instruction & 0xff000000) == 0xd4000000 ||
               (instruction & 0xfefff000) == 0xd63f0000) { /* a literal's load, a trap, an indirect call */
        return false;
    } else {
        put(at, instruction);
    }
    return true;
}

static const char *plan_original(const struct mp_detour *detour, const uint8_t *code,
                                 struct mp_code_cursor at)
{
    uint32_t instruction;
    if (detour->size_bytes < sizeof instruction)
        return "its size is not known";
    for (uint64_t offset = 0; offset + sizeof instruction <= detour->size_bytes;
         offset += sizeof instruction) {
        memcpy(&instruction, code + offset, sizeof instruction);
        if (target_of(instruction, detour->function + offset) == detour->function && !is_call(instruction))
            return "it jumps back into its first instructions";
    }
    memcpy(&instruction, code, sizeof instruction);
    put(&at, ANY_LANDING_PAD);
    if (!put_moved(&at, instruction, detour->function))
        return "it begins with an instruction that cannot be moved";
    put_jump(&at, detour->function + INSTRUCTION_BYTES);
    return at.is_out_of_reach ? "no memory is free near it" : NULL;
}

const char *mp_detour_plan(struct mp_detour *detour, const uint8_t *code, uint8_t slot[MP_DETOUR_SLOT_BYTES])
{
    memset(slot, 0, MP_DETOUR_SLOT_BYTES);
    memset(detour->jump, 0, sizeof detour->jump);
    memcpy(detour->original, code, sizeof detour->original);
    const char *obstacle =
        plan_original(detour, code,
                      (struct mp_code_cursor){slot + MP_DETOUR_ORIGINAL_OFFSET,
                                              detour->slot + MP_DETOUR_ORIGINAL_OFFSET, false});
    if (obstacle)
        return obstacle;
    struct mp_code_cursor dispatch = {slot, detour->slot, false};
    put_constant(&dispatch, detour->style == MP_DETOUR_WITH_ARGUMENT ? SIXTH_ARGUMENT : X17, detour->context);
    put_constant(&dispatch, X16, detour->hook);
    put(&dispatch, BRANCH_TO_X16);
    put_jump(&(struct mp_code_cursor){detour->jump, detour->function, false}, detour->slot);
    return NULL;
}
