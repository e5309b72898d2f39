#include "preload/unwinding/usual_steps.h"

/* DWARF's call frame instructions. The first three have an operand in their low six bits. */
enum {
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
    NOP = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEFINE_BASE_AND_OFFSET = 0x0c,
    DEFINE_BASE = 0x0d,
    DEFINE_OFFSET = 0x0e,
    NEGATE_RA_STATE = 0x2d,
    ARGUMENTS_SIZE = 0x2e,
};

enum { RELATIVE_32_BITS = 0x1b, MAX_REMEMBERED = 3 };

/* Offsets are in bytes. The last two are how far below the caller's sp each is saved, or 0 if it is not. */
struct step_rules {
    uint32_t base, sp_offset, return_offset, fp_offset;
};

struct rule_reader {
    uint32_t code_factor, data_factor, return_register; /* the CIE's; the second with its sign turned */
    int64_t code_left;                                  /* from the present instructions' address to ours */
    struct step_rules rules, initial, remembered[MAX_REMEMBERED];
    uint32_t remembered_count;
};

/* A number that is too large for any step stays so when it is multiplied. */
static uint32_t take_operand(struct mp_table_bytes *bytes)
{
    enum { TOO_LARGE = 1 << 24 };
    uint64_t number = mp_table_take_number(bytes);
    return number < TOO_LARGE ? (uint32_t)number : TOO_LARGE;
}

/* Leaves `cie` at its instructions. */
static bool read_header(struct rule_reader *reader, struct mp_table_bytes *cie)
{
    static const char plain[] = "\1zR", with_exceptions[] = "\1zPLR";
    mp_table_skip(cie, 2 * sizeof(uint32_t));
    size_t length = (size_t)(cie->end - cie->start);
    if (length < sizeof with_exceptions)
        return false;
    bool is_plain = memcmp(cie->start, plain, sizeof plain) == 0;
    if (!is_plain && memcmp(cie->start, with_exceptions, sizeof with_exceptions) != 0)
        return false;
    mp_table_skip(cie, is_plain ? sizeof plain : sizeof with_exceptions);
    reader->code_factor = mp_table_take_fixed(cie, 1);
    reader->data_factor = 0x80 - mp_table_take_fixed(cie, 1);
    reader->return_register = mp_table_take_fixed(cie, 1);
    /* The augmentation's last byte says how the FDE gives its addresses. */
    mp_table_skip(cie, mp_table_take_number(cie) - 1);
    return mp_table_take_fixed(cie, 1) == RELATIVE_32_BITS && reader->code_factor < 0x80 &&
           (reader->data_factor == 4 || reader->data_factor == 8);
}

static bool set_saved(struct rule_reader *reader, uint32_t number, uint32_t return_offset, uint32_t fp_offset)
{
    if (number == reader->return_register)
        reader->rules.return_offset = return_offset;
    else if (number == MP_REGISTER_FP)
        reader->rules.fp_offset = fp_offset;
    return number != MP_REGISTER_SP && number <= MP_REGISTER_IP;
}

static bool follow_instruction(struct rule_reader *reader, struct mp_table_bytes *bytes)
{
    uint32_t opcode = *bytes->start++, operand = opcode & 0x3f;
    switch (opcode == operand ? opcode : opcode - operand) {
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        operand = mp_table_take_fixed(bytes, 1u << (opcode - ADVANCE_1));
        __attribute__((fallthrough));
    case ADVANCE:
        reader->code_left -= (int64_t)operand * reader->code_factor;
        return true;
    case OFFSET: {
        uint32_t offset = take_operand(bytes) * reader->data_factor;
        return offset && set_saved(reader, operand, offset, offset);
    }
    case RESTORE:
        return set_saved(reader, operand, reader->initial.return_offset, reader->initial.fp_offset);
    case DEFINE_BASE_AND_OFFSET:
        reader->rules.base = take_operand(bytes);
        __attribute__((fallthrough));
    case DEFINE_OFFSET:
        reader->rules.sp_offset = take_operand(bytes);
        return true;
    case DEFINE_BASE:
        reader->rules.base = take_operand(bytes);
        return true;
    case REMEMBER_STATE:
        if (reader->remembered_count == MAX_REMEMBERED)
            return false;
        reader->remembered[reader->remembered_count++] = reader->rules;
        return true;
    case RESTORE_STATE:
        if (!reader->remembered_count)
            return false;
        reader->rules = reader->remembered[--reader->remembered_count];
        return true;
    case ARGUMENTS_SIZE:
        take_operand(bytes);
        return true;
    default:
        return opcode == NOP || (MP_SIGNS_RETURN_ADDRESSES && opcode == NEGATE_RA_STATE);
    }
}

static bool follow_instructions(struct rule_reader *reader, struct mp_table_bytes bytes)
{
    while (bytes.start < bytes.end && reader->code_left >= 0)
        if (!follow_instruction(reader, &bytes))
            return false;
    return true;
}

bool mp_usual_step_read(const struct mp_unwind_entry *entry, uintptr_t address, union mp_unwind_step *step)
{
    struct rule_reader reader = {0};
    struct mp_table_bytes cie = entry->cie, fde = entry->fde;
    if (!read_header(&reader, &cie) || !follow_instructions(&reader, cie) || reader.code_left ||
        reader.remembered_count)
        return false;
    reader.initial = reader.rules;

    mp_table_skip(&fde, 2 * sizeof(uint32_t));
    uintptr_t function = (uintptr_t)fde.start;
    function += (uintptr_t)(int32_t)mp_table_take_fixed(&fde, sizeof(uint32_t));
    if (address - function >= mp_table_take_fixed(&fde, sizeof(uint32_t)))
        return false;
    reader.code_left = (int64_t)(address - function);
    mp_table_skip(&fde, mp_table_take_number(&fde));
    const struct step_rules *rules = &reader.rules;
    return follow_instructions(&reader, fde) &&
           (rules->base == MP_REGISTER_SP || rules->base == MP_REGISTER_FP) &&
           mp_step_make(step, rules->base == MP_REGISTER_FP, rules->sp_offset, rules->return_offset,
                        rules->fp_offset);
}
