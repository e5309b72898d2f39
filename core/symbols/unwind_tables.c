#include "core/symbols/unwind_tables.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "core/symbols/module_state.h"

enum saved_where { IN_REGISTER, ON_STACK, NOWHERE, COMPUTED };

static enum saved_where find_register(Dwarf_Frame *frame, int number, int *offset)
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

static void read_step(Dwarf_Frame *frame, int frame_pointer, struct mp_caller_step *step)
{
    Dwarf_Op *base = NULL;
    size_t count = 0;
    enum saved_where caller =
        find_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), &step->return_address_offset);
    if (caller == NOWHERE) {
        step->kind = MP_STEP_OUTERMOST;
    } else if (dwarf_frame_cfa(frame, &base, &count) != 0 || count != 1 || base->atom != DW_OP_bregx ||
               caller == COMPUTED ||
               find_register(frame, frame_pointer, &step->frame_pointer_offset) == COMPUTED) {
        step->kind = MP_STEP_COMPLEX;
    } else {
        step->kind = MP_STEP_SIMPLE;
        step->base_register = (int)base->number;
        step->base_offset = (int)base->number2;
    }
}

const struct mp_caller_step *mp_module_caller_step(struct mp_module *module, uint64_t address,
                                                   int frame_pointer)
{
    if (!module->caller_steps) {
        module->caller_steps = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        module->unwind_tables =
            mp_elf_file_overwritten(module->binary) ? NULL : dwarf_getcfi_elf(module->binary->elf);
    }
    struct mp_caller_step *step = g_hash_table_lookup(module->caller_steps, GSIZE_TO_POINTER(address));
    if (step)
        return step;
    step = g_new0(struct mp_caller_step, 1);
    g_hash_table_insert(module->caller_steps, GSIZE_TO_POINTER(address), step);
    Dwarf_Frame *frame = NULL;
    if (!mp_elf_file_overwritten(module->binary) &&
        dwarf_cfi_addrframe(module->unwind_tables, address, &frame) == 0)
        read_step(frame, frame_pointer, step);
    free(frame);
    return step;
}

/* The start of .eh_frame_hdr, whose entries are sorted. Offsets are from this header. */
struct function_index {
    uint8_t encodings[4];
    int32_t eh_frame;
    uint32_t count;
    struct {
        int32_t start, description;
    } entries[];
} __attribute__((packed));

/* libdw does not expose this index, and its own search decodes a whole description each time. */
bool mp_module_function_bounds(const struct mp_module *module, uint64_t address, struct mp_span *bounds)
{
    enum { SIZE_OFFSET = 12 }; /* in a description */
    static const uint8_t usual_encodings[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                              DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GElf_Phdr segment;
    if (!mp_elf_file_next_segment(module->binary, &(int){0}, PT_GNU_EH_FRAME, &segment))
        return false;
    const uint64_t base = segment.p_vaddr;
    const struct function_index *index =
        (const void *)mp_elf_file_loaded(module->binary, base, segment.p_filesz, PF_R);
    if (!index || segment.p_filesz < sizeof *index ||
        memcmp(index->encodings, usual_encodings, sizeof usual_encodings) != 0)
        return false;
    uint64_t low = 0, high = MIN(index->count, (segment.p_filesz - sizeof *index) / sizeof *index->entries);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (base + index->entries[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    uint32_t size;
    const uint8_t *size_bytes = mp_elf_file_loaded(
        module->binary, base + index->entries[low - 1].description + SIZE_OFFSET, sizeof size, PF_R);
    if (!size_bytes)
        return false;
    memcpy(&size, size_bytes, sizeof size);
    bounds->start = base + index->entries[low - 1].start;
    bounds->end = bounds->start + size;
    return address < bounds->end;
}
