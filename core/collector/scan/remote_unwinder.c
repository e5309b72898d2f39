#include "core/collector/scan/remote_unwinder.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

#include "wire/arch_threads.h"

struct unwind_file {
    int fd;
    Elf *elf;
    Dwarf_CFI *tables; /* NULL if the file cannot be used */
};

struct mp_remote_unwinder {
    mp_layout *layout;
    GHashTable *files; /* by mapping */
};

static void close_file(void *data)
{
    struct unwind_file *file = data;
    dwarf_cfi_end(file->tables);
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    g_free(file);
}

struct mp_remote_unwinder *mp_remote_unwinder_new(mp_layout *layout)
{
    struct mp_remote_unwinder unwinder = {layout, g_hash_table_new_full(NULL, NULL, NULL, close_file)};
    return g_memdup2(&unwinder, sizeof unwinder);
}

void mp_remote_unwinder_free(struct mp_remote_unwinder *unwinder)
{
    g_hash_table_unref(unwinder->files);
    g_free(unwinder);
}

static const struct unwind_file *file_of(struct mp_remote_unwinder *unwinder,
                                         const struct mp_mapping *mapping)
{
    struct unwind_file *file = g_hash_table_lookup(unwinder->files, mapping);
    if (file)
        return file;
    file = g_new0(struct unwind_file, 1);
    g_hash_table_insert(unwinder->files, (void *)mapping, file);
    g_autofree char *path = g_strdup_printf("/proc/%d/root%s", unwinder->layout->remote.tid, mapping->path);
    file->fd = mapping->deleted ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    elf_version(EV_CURRENT);
    if (file->fd >= 0 && (file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL)))
        file->tables = dwarf_getcfi_elf(file->elf);
    return file;
}

/* The caller frees it. NULL if the tables do not cover the address. */
static Dwarf_Frame *find_rules(struct mp_remote_unwinder *unwinder, uint64_t pc)
{
    const struct mp_mapping *mapping = mp_maps_find(unwinder->layout->maps, pc);
    const struct unwind_file *file =
        mapping && mapping->executable && mapping->inode ? file_of(unwinder, mapping) : NULL;
    if (!file || !file->tables)
        return NULL;
    uint64_t offset = mapping->offset + (pc - mapping->start);
    Dwarf_Frame *rules = NULL;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(file->elf, i, &header); i++)
        if (header.p_type == PT_LOAD && offset - header.p_offset < header.p_filesz)
            return dwarf_cfi_addrframe(file->tables, header.p_vaddr + (offset - header.p_offset), &rules)
                       ? NULL
                       : rules;
    return NULL;
}

/* False unless the register is unchanged, or saved at an offset from the frame's address. */
static bool restore(struct mp_remote_unwinder *unwinder, Dwarf_Frame *rules, int number,
                    uint64_t frame_address, uint64_t *value)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(rules, number, room, &ops, &count) != 0)
        return false;
    if (count == 0)
        return true;
    if (count > 2 || ops[0].atom != DW_OP_call_frame_cfa || (count == 2 && ops[1].atom != DW_OP_plus_uconst))
        return false;
    mp_remote_read(&unwinder->layout->remote, frame_address + (count == 2 ? ops[1].number : 0), value,
                   sizeof *value);
    return true;
}

enum mp_unwound mp_remote_unwinder_step(struct mp_remote_unwinder *unwinder, struct mp_frame_registers *frame)
{
    static const int callee_saved[] = {MP_CALLEE_SAVED_REGISTERS};
    g_autofree Dwarf_Frame *rules = find_rules(unwinder, frame->pc);
    if (!rules)
        return MP_UNWOUND_NOTHING;
    bool is_signal;
    int return_register = dwarf_frame_info(rules, NULL, NULL, &is_signal);
    if (is_signal)
        return MP_UNWOUND_SIGNAL;
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(rules, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx ||
        ops->number >= MP_DWARF_REGISTERS)
        return MP_UNWOUND_NOTHING;
    struct mp_frame_registers caller = *frame;
    caller.sp = (ops->number == MP_REGISTER_SP ? frame->sp : frame->values[ops->number]) + ops->number2;
    caller.pc = 0;
    bool is_known = caller.sp > frame->sp && restore(unwinder, rules, return_register, caller.sp, &caller.pc);
    for (size_t i = 0; is_known && i < G_N_ELEMENTS(callee_saved); i++)
        is_known = restore(unwinder, rules, callee_saved[i], caller.sp, &caller.values[callee_saved[i]]);
    if (!is_known || !caller.pc--)
        return MP_UNWOUND_NOTHING;
    *frame = caller;
    return MP_UNWOUND_CALL;
}
