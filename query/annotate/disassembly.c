#include "query/annotate/disassembly.h"

#include <capstone.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "query/annotate/instruction_length.h"

enum { ARM_INSTRUCTION_BYTES = 4, MAX_LANES = 64 };

struct decoder {
    csh handle;
    cs_insn *decoded;
    bool x86;
    struct mp_module *module;
    mp_disassembly *result;
};

static bool decode_at(struct decoder *decoder, uint64_t address, uint64_t end)
{
    size_t size = end - address;
    const uint8_t *code = mp_module_code(decoder->module, address, end);
    return code && cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->decoded);
}

static enum mp_control_flow flow_of(const struct decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    unsigned id = decoded->id;
    if (decoder->x86 ? id == X86_INS_CALL : id == ARM64_INS_BL || id == ARM64_INS_BLR)
        return MP_CONTROL_CALL;
    if (cs_insn_group(decoder->handle, decoded, CS_GRP_RET) || (!decoder->x86 && id == ARM64_INS_RET))
        return MP_CONTROL_RETURN;
    if (decoder->x86 ? id == X86_INS_JMP : id == ARM64_INS_BR || strcmp(decoded->mnemonic, "b") == 0)
        return MP_CONTROL_JUMP;
    bool branch = cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP) ||
                  cs_insn_group(decoder->handle, decoded, CS_GRP_BRANCH_RELATIVE);
    return branch ? MP_CONTROL_BRANCH : MP_CONTROL_NEXT;
}

/* The last operand if it is a constant, or 0. */
static uint64_t last_constant(const struct decoder *decoder)
{
    const cs_x86 *x86 = &decoder->decoded->detail->x86;
    const cs_arm64 *arm = &decoder->decoded->detail->arm64;
    if (decoder->x86)
        return x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM ? x86->operands[0].imm : 0;
    const cs_arm64_op *last = arm->op_count > 0 ? &arm->operands[arm->op_count - 1] : NULL;
    return last && last->type == ARM64_OP_IMM ? last->imm : 0;
}

/* The import that an x86 `call [rip + x]` or `jmp [rip + x]` reaches, or NULL. */
static const char *import_through_slot(const struct decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    const cs_x86_op *operand = &decoded->detail->x86.operands[0];
    if (!decoder->x86 || decoded->detail->x86.op_count != 1 || operand->type != X86_OP_MEM ||
        operand->mem.base != X86_REG_RIP)
        return NULL;
    return mp_module_import(decoder->module, decoded->address + decoded->size + operand->mem.disp);
}

/* The import that the stub at `address` in the procedure linkage table reaches, or NULL. */
static const char *import_through_stub(struct decoder *decoder, uint64_t address)
{
    enum { STUB_BYTES = 16, SHORT_STUB_BYTES = 8 };
    uint64_t end =
        address +
        (mp_module_code(decoder->module, address, address + STUB_BYTES) ? STUB_BYTES : SHORT_STUB_BYTES);
    const cs_insn *decoded = decoder->decoded;
    uint64_t page = 0;
    for (; address < end && decode_at(decoder, address, end); address += decoded->size) {
        if (decoder->x86 && decoded->id != X86_INS_ENDBR64)
            return flow_of(decoder) == MP_CONTROL_JUMP ? import_through_slot(decoder) : NULL;
        if (!decoder->x86 && page && decoded->id == ARM64_INS_LDR)
            return mp_module_import(decoder->module, page + decoded->detail->arm64.operands[1].mem.disp);
        page = !decoder->x86 && decoded->id == ARM64_INS_ADRP ? last_constant(decoder) : 0;
    }
    return NULL;
}

static const char *register_names(const struct decoder *decoder, const uint16_t *registers, int count)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (int i = 0; i < count; i++) {
        const char *name = cs_reg_name(decoder->handle, registers[i]);
        if (name)
            g_string_append_printf(names, "%s%s", names->len ? " " : "", name);
    }
    return g_string_chunk_insert_const(decoder->result->text, names->str);
}

/* Capstone 4 leaves out some implicit registers. */
static void correct_x86_registers(const cs_insn *decoded, struct mp_instruction *instruction)
{
    if (decoded->id == X86_INS_SYSCALL) {
        instruction->reads = "rax rdi rsi rdx r10 r8 r9";
        instruction->writes = "rax rcx r11";
    } else if (decoded->id == X86_INS_CMPXCHG && !strstr(instruction->writes, "flags")) {
        instruction->writes = "rax rflags";
    } else if (decoded->id == X86_INS_TEST) {
        instruction->writes = "rflags";
    }
}

/* Capstone 4 often has the first operand both read and written, when it is only one of these. */
static void correct_arm_operands(cs_insn *decoded)
{
    cs_arm64_op *first = &decoded->detail->arm64.operands[0];
    unsigned id = decoded->id;
    bool general = decoded->op_str[0] == 'x' || decoded->op_str[0] == 'w';
    bool keeps_bits =
        id == ARM64_INS_MOVK || id == ARM64_INS_BFI || id == ARM64_INS_BFXIL || id == ARM64_INS_BFM;
    if (id == ARM64_INS_CMP || id == ARM64_INS_CMN || id == ARM64_INS_TST)
        first->access = CS_AC_READ;
    else if (general && !keeps_bits && first->access == (CS_AC_READ | CS_AC_WRITE))
        first->access = CS_AC_WRITE;
}

static void describe(struct decoder *decoder, struct mp_instruction *instruction)
{
    GStringChunk *text = decoder->result->text;
    instruction->mnemonic = g_string_chunk_insert_const(text, decoder->decoded->mnemonic);
    instruction->operands = g_string_chunk_insert(text, decoder->decoded->op_str);
    cs_regs reads;
    cs_regs writes;
    uint8_t read_count = 0;
    uint8_t write_count = 0;
    if (!decoder->x86)
        correct_arm_operands(decoder->decoded);
    cs_regs_access(decoder->handle, decoder->decoded, reads, &read_count, writes, &write_count);
    instruction->reads = register_names(decoder, reads, read_count);
    instruction->writes = register_names(decoder, writes, write_count);
    if (decoder->x86)
        correct_x86_registers(decoder->decoded, instruction);
    instruction->flow = flow_of(decoder);
    if (instruction->flow != MP_CONTROL_NEXT && instruction->flow != MP_CONTROL_RETURN) {
        instruction->target = last_constant(decoder);
        instruction->target_name = import_through_slot(decoder);
    }
}

static void describe_bytes(struct decoder *decoder, struct mp_instruction *instruction)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (size_t i = 0; i < instruction->size; i++)
        g_string_append_printf(bytes, "%s0x%02x", i ? ", " : "", instruction->bytes[i]);
    instruction->mnemonic = ".byte";
    instruction->operands = g_string_chunk_insert(decoder->result->text, bytes->str);
    instruction->reads = instruction->writes = "";
}

/* False if the instruction belongs to a function that the subject is inlined into, and not to the subject. */
static bool locate(const mp_subject *subject, const GArray *frames, bool inlined_own_lines,
                   struct mp_instruction *instruction)
{
    const struct mp_source_frame *chain = (const struct mp_source_frame *)frames->data;
    for (guint i = 0; i < frames->len; i++) {
        if (!subject->unnamed && g_strcmp0(chain[i].function, subject->name) != 0)
            continue;
        instruction->file = chain[inlined_own_lines ? 0 : i].file;
        instruction->line = chain[inlined_own_lines ? 0 : i].line;
        instruction->inlined = i > 0 ? chain[0].function : NULL;
        return true;
    }
    return false;
}

static void decode_body(struct decoder *decoder, const mp_subject *subject, const struct mp_function *body,
                        bool inlined_own_lines)
{
    const uint8_t *code = mp_module_code(decoder->module, body->start, body->end);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    for (uint64_t address = body->start; code && address < body->end && !decoder->result->cut_short;) {
        struct mp_instruction instruction = {
            .address = address, .body = body, .bytes = code + (address - body->start), .jump = MP_NO_JUMP};
        size_t available = body->end - address;
        instruction.decoded = decode_at(decoder, address, body->end);
        if (instruction.decoded)
            instruction.size = decoder->decoded->size;
        else if (decoder->x86)
            instruction.size = mp_x86_unknown_length(instruction.bytes, available);
        else
            instruction.size = MIN(available, ARM_INSTRUCTION_BYTES);

        g_array_set_size(frames, 0);
        mp_module_resolve(decoder->module, address, frames);
        if (locate(subject, frames, inlined_own_lines, &instruction)) {
            (instruction.decoded ? describe : describe_bytes)(decoder, &instruction);
            g_array_append_val(decoder->result->instructions, instruction);
        }
        decoder->result->cut_short = decoder->result->instructions->len >= MP_MAX_INSTRUCTIONS;
        address += instruction.size;
    }
}

int mp_disassembly_find(const mp_disassembly *disassembly, uint64_t address)
{
    guint low = 0;
    guint high = disassembly->instructions->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        const struct mp_instruction *instruction = mp_instruction_at(disassembly, middle);
        if (address < instruction->address)
            high = middle;
        else if (address - instruction->address >= instruction->size)
            low = middle + 1;
        else
            return (int)middle;
    }
    return -1;
}

static void follow_target(struct decoder *decoder, struct mp_instruction *instruction)
{
    if (instruction->flow != MP_CONTROL_CALL)
        instruction->jump = mp_disassembly_find(decoder->result, instruction->target);
    if (instruction->jump != MP_NO_JUMP)
        return;
    struct mp_function function = {0};
    bool found = mp_module_function_at(decoder->module, instruction->target, &function);
    const char *import = found && function.name ? NULL : import_through_stub(decoder, instruction->target);
    instruction->target_has_code = found && !import;
    instruction->target_name = import ? import : function.name;
}

/* All the jumps to one instruction, which are drawn as one arrow. */
struct arrow {
    int target, first, last;
};

static int compare_arrows(const void *left, const void *right)
{
    const struct arrow *first = left;
    const struct arrow *second = right;
    return (first->last - first->first) - (second->last - second->first);
}

/* Short arrows go nearest the code. When the lanes run out, the rest share the outermost. */
static void assign_lanes(mp_disassembly *disassembly)
{
    int count = (int)disassembly->instructions->len;
    if (count <= 0)
        return;
    g_autofree struct arrow *arrows = g_new(struct arrow, count);
    for (int i = 0; i < count; i++)
        arrows[i] = (struct arrow){i, i, i};
    for (int i = 0; i < count; i++) {
        int target = mp_instruction_at(disassembly, i)->jump;
        if (target != MP_NO_JUMP)
            arrows[target] =
                (struct arrow){target, MIN(arrows[target].first, i), MAX(arrows[target].last, i)};
    }
    qsort(arrows, count, sizeof *arrows, compare_arrows);

    g_autofree uint64_t *taken = g_new0(uint64_t, count);
    g_autofree int *lane_of_target = g_new0(int, count);
    for (int i = 0; i < count; i++) {
        if (arrows[i].first == arrows[i].last)
            continue;
        uint64_t crossed = 0;
        for (int row = arrows[i].first; row <= arrows[i].last && ~crossed; row++)
            crossed |= taken[row];
        int lane = ~crossed ? __builtin_ctzll(~crossed) : MAX_LANES - 1;
        for (int row = arrows[i].first; row <= arrows[i].last && ~crossed; row++)
            taken[row] |= UINT64_C(1) << lane;
        lane_of_target[arrows[i].target] = lane;
    }
    for (int i = 0; i < count; i++) {
        struct mp_instruction *instruction = mp_instruction_at(disassembly, i);
        if (instruction->jump != MP_NO_JUMP) {
            instruction->lane = lane_of_target[instruction->jump];
            disassembly->lanes = MAX(disassembly->lanes, instruction->lane + 1);
        }
    }
}

mp_disassembly *mp_disassemble(const mp_subject *subject, bool att_syntax, bool inlined_own_lines)
{
    mp_disassembly *result = g_new0(mp_disassembly, 1);
    result->instructions = g_array_new(FALSE, FALSE, sizeof(struct mp_instruction));
    result->text = g_string_chunk_new(1 << 16);
    struct decoder decoder = {.module = subject->binary->module, .result = result};
    int machine = decoder.module ? mp_module_machine(decoder.module) : EM_NONE;
    decoder.x86 = machine == EM_X86_64;
    if ((!decoder.x86 && machine != EM_AARCH64) ||
        cs_open(decoder.x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, decoder.x86 ? CS_MODE_64 : CS_MODE_ARM,
                &decoder.handle))
        return result;
    result->architecture = decoder.x86 ? "x86-64" : "aarch64";
    cs_option(decoder.handle, CS_OPT_DETAIL, CS_OPT_ON);
    if (decoder.x86 && att_syntax)
        cs_option(decoder.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    decoder.decoded = cs_malloc(decoder.handle);

    for (guint i = 0; i < subject->bodies->len; i++)
        decode_body(&decoder, subject, &g_array_index(subject->bodies, struct mp_function, i),
                    inlined_own_lines);
    for (guint i = 0; i < result->instructions->len; i++) {
        if (mp_instruction_at(result, i)->target)
            follow_target(&decoder, mp_instruction_at(result, i));
    }
    assign_lanes(result);
    cs_free(decoder.decoded, 1);
    cs_close(&decoder.handle);
    return result;
}

void mp_disassembly_free(mp_disassembly *disassembly)
{
    g_array_unref(disassembly->instructions);
    g_string_chunk_free(disassembly->text);
    g_free(disassembly);
}
