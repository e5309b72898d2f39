#include "core/collector/attach/target.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "core/collector/system/tasks.h"

enum { PAGE_BYTES = 4096, MAX_FRAMES = 1024 };

struct mp_target_walk {
    const struct user_regs_struct *registers;
    bool (*visit)(void *data, uint64_t pc, bool was_running);
    void *data;
    int frame_count;
    bool has_found;
    uint64_t page_address; /* of `page`, or 1 */
    uint8_t page[PAGE_BYTES];
};

bool mp_target_read(const struct mp_target *target, uint64_t address, void *buffer, size_t size_bytes)
{
    return pread(target->memory_fd, buffer, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

bool mp_target_write(const struct mp_target *target, uint64_t address, const void *buffer, size_t size_bytes)
{
    return pwrite(target->memory_fd, buffer, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

/* The name is the path at which we can open it, or libdw's word for a module that it should read from memory.
 */
static char *name_for_libdw(const struct mp_target *target, const struct mp_mapping *first)
{
    g_autofree char *mapped =
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->tid, first->start, first->end);
    if (access(mapped, R_OK) == 0)
        return g_steal_pointer(&mapped);
    g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", target->tid, first->path);
    if (first->inode && !first->deleted && access(rooted, R_OK) == 0)
        return g_steal_pointer(&rooted);
    return g_strdup_printf("[vdso: %d]", target->tid);
}

static void add_module(struct mp_target *target, struct mp_target_module module, uint64_t end)
{
    if (!module.code.end)
        return;
    g_autofree char *name = name_for_libdw(target, module.first);
    module.symbols = dwfl_report_module(target->dwfl, name, module.first->start, end);
    struct mp_target_module *added = g_memdup2(&module, sizeof module);
    g_ptr_array_add(target->modules, added);
    /* After dlmopen there are several. The program's own was mapped first, and so lies highest. */
    const char *file = basename(module.first->path);
    if (g_str_equal(file, "libc.so.6") || g_pattern_match_simple("libc-2.*.so", file))
        target->libc = added;
    if (g_str_has_prefix(file, "ld-linux") || g_pattern_match_simple("ld-2.*.so", file))
        target->loader = added;
}

static void find_modules(struct mp_target *target)
{
    struct mp_target_module module = {0};
    uint64_t end = 0;
    for (guint i = 0; i < target->maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(target->maps, struct mp_mapping, i);
        if (mapping->shared || (!mapping->inode && !g_str_equal(mapping->path, "[vdso]")))
            continue;
        if (!module.first || mapping->inode != module.first->inode ||
            (mapping->offset == 0 && module.code.end)) {
            add_module(target, module, end);
            module = (struct mp_target_module){.first = mapping};
        }
        if (mapping->executable)
            module.code =
                (struct mp_span){module.code.end ? module.code.start : mapping->start, mapping->end};
        end = mapping->end;
    }
    add_module(target, module, end);
}

/* Symbol tables and unwind tables are in the file itself. */
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

static pid_t list_no_thread(Dwfl *dwfl G_GNUC_UNUSED, void *target G_GNUC_UNUSED, void **thread G_GNUC_UNUSED)
{
    return 0;
}

static bool get_thread(Dwfl *dwfl G_GNUC_UNUSED, pid_t tid G_GNUC_UNUSED, void *target, void **thread)
{
    *thread = target;
    return true;
}

static bool read_word(Dwfl *dwfl G_GNUC_UNUSED, Dwarf_Addr address, Dwarf_Word *word, void *data)
{
    const struct mp_target *target = data;
    struct mp_target_walk *walk = target->walk;
    uint64_t page_address = address - address % PAGE_BYTES;
    if (address % sizeof *word)
        return mp_target_read(target, address, word, sizeof *word);
    if (page_address != walk->page_address)
        walk->page_address = mp_target_read(target, page_address, walk->page, PAGE_BYTES) ? page_address : 1;
    memcpy(word, walk->page + address % PAGE_BYTES, sizeof *word);
    return page_address == walk->page_address;
}

static bool set_registers(Dwfl_Thread *thread, void *target)
{
    const Dwarf_Word values[] = MP_DWARF_REGISTERS_OF(((const struct mp_target *)target)->walk->registers);
    return dwfl_thread_state_registers(thread, 0, G_N_ELEMENTS(values), values);
}

static pid_t find_living_thread(pid_t pid)
{
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    for (guint i = 0; i < tids->len; i++)
        if (!mp_tasks_has_ended(pid, g_array_index(tids, pid_t, i)))
            return g_array_index(tids, pid_t, i);
    return 0;
}

struct mp_target *mp_target_open(pid_t pid)
{
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = list_no_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    pid_t tid = find_living_thread(pid);
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    int memory_fd = open(path, O_RDWR | O_CLOEXEC);
    if (memory_fd < 0)
        return NULL;
    struct mp_target *target = g_new(struct mp_target, 1);
    *target = (struct mp_target){pid,
                                 tid,
                                 memory_fd,
                                 mp_maps_read(tid),
                                 g_ptr_array_new_with_free_func(g_free),
                                 .walk = g_new0(struct mp_target_walk, 1),
                                 .dwfl = dwfl_begin(&files)};
    dwfl_report_begin(target->dwfl);
    find_modules(target);
    dwfl_report_end(target->dwfl, NULL, NULL);
    Dwarf_Addr bias;
    if (target->libc)
        dwfl_attach_state(target->dwfl, dwfl_module_getelf(target->libc->symbols, &bias), pid, &threads,
                          target);
    return target;
}

void mp_target_close(struct mp_target *target)
{
    dwfl_end(target->dwfl);
    close(target->memory_fd);
    g_ptr_array_unref(target->modules);
    g_array_unref(target->maps);
    g_free(target->walk);
    g_free(target);
}

void mp_target_each_symbol(const struct mp_target_module *module,
                           bool (*visit)(void *data, const char *name, struct mp_span span), void *data)
{
    for (int i = 1, count = dwfl_module_getsymtab(module->symbols); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module->symbols, i, &symbol, &address, NULL, NULL, NULL);
        if (name && symbol.st_shndx != SHN_UNDEF && symbol.st_size &&
            visit(data, name, (struct mp_span){address, address + symbol.st_size}))
            return;
    }
}

struct symbol_search {
    const char *name;
    struct mp_span span;
};

static bool match_symbol(void *data, const char *name, struct mp_span span)
{
    struct symbol_search *search = data;
    size_t length = strlen(search->name);
    /* A full symbol table has the version after the name. */
    if (strncmp(name, search->name, length) == 0 && (!name[length] || name[length] == '@'))
        search->span = span;
    return search->span.end;
}

struct mp_span mp_target_symbol(const struct mp_target_module *module, const char *name)
{
    struct symbol_search search = {.name = name};
    mp_target_each_symbol(module, match_symbol, &search);
    return search.span;
}

struct mp_span mp_target_padding(const struct mp_target_module *module)
{
    Dwarf_Addr bias;
    Elf *elf = dwfl_module_getelf(module->symbols, &bias);
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t end = bias + segment.p_vaddr + segment.p_memsz;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && module->code.end - end < PAGE_BYTES)
            return (struct mp_span){end, module->code.end};
    }
    return (struct mp_span){0};
}

static int visit_frame(Dwfl_Frame *frame, void *data)
{
    struct mp_target_walk *walk = data;
    Dwarf_Addr pc;
    bool was_running;
    if (!dwfl_frame_pc(frame, &pc, &was_running) || ++walk->frame_count > MAX_FRAMES)
        return DWARF_CB_ABORT;
    walk->has_found = walk->visit(walk->data, pc - !was_running, was_running);
    return walk->has_found ? DWARF_CB_ABORT : DWARF_CB_OK;
}

bool mp_target_walk(struct mp_target *target, const struct user_regs_struct *registers,
                    bool (*visit)(void *data, uint64_t pc, bool was_running), void *data)
{
    *target->walk = (struct mp_target_walk){registers, visit, data, .page_address = 1};
    dwfl_getthread_frames(target->dwfl, target->pid, visit_frame, target->walk);
    return target->walk->has_found;
}
