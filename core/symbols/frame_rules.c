#include "core/symbols/frame_rules.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/symbols/module_state.h"

enum place { IN_REGISTER, ON_STACK, NOWHERE, COMPUTED };

static enum place find_register(Dwarf_Frame *frame, int number, int *offset)
{
    Dwarf_Op room[3];
    Dwarf_Op *steps = NULL;
    size_t count = 0;
    if (dwarf_frame_register(frame, number, room, &steps, &count) != 0)
        return COMPUTED;
    if (count == 0)
        return steps ? NOWHERE : IN_REGISTER;
    if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa || steps[1].atom != DW_OP_plus_uconst)
        return COMPUTED;
    *offset = (int)steps[1].number;
    return ON_STACK;
}

static void read_rule(Dwarf_Frame *frame, int frame_pointer, struct mp_frame_rule *rule)
{
    Dwarf_Op *base = NULL;
    size_t count = 0;
    enum place caller =
        find_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), &rule->return_address_offset);
    if (caller == NOWHERE) {
        rule->kind = MP_RULE_OUTERMOST;
    } else if (dwarf_frame_cfa(frame, &base, &count) != 0 || count != 1 || base->atom != DW_OP_bregx ||
               caller == COMPUTED ||
               find_register(frame, frame_pointer, &rule->frame_pointer_offset) == COMPUTED) {
        rule->kind = MP_RULE_COMPLEX;
    } else {
        rule->kind = MP_RULE_SIMPLE;
        rule->base_register = (int)base->number;
        rule->base_offset = (int)base->number2;
    }
}

const struct mp_frame_rule *mp_module_frame_rule(struct mp_module *module, uint64_t address,
                                                 int frame_pointer)
{
    if (!module->frame_rules) {
        module->frame_rules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        module->unwind_tables =
            mp_elf_file_overwritten(module->binary) ? NULL : dwarf_getcfi_elf(module->binary->elf);
    }
    struct mp_frame_rule *rule = g_hash_table_lookup(module->frame_rules, GSIZE_TO_POINTER(address));
    if (rule)
        return rule;
    rule = g_new0(struct mp_frame_rule, 1);
    g_hash_table_insert(module->frame_rules, GSIZE_TO_POINTER(address), rule);
    Dwarf_Frame *frame = NULL;
    if (!mp_elf_file_overwritten(module->binary) &&
        dwarf_cfi_addrframe(module->unwind_tables, address, &frame) == 0)
        read_rule(frame, frame_pointer, rule);
    free(frame);
    return rule;
}
