#include "preload/unwinding/module_table.h"

#include <sys/auxv.h>

#include "preload/session/dynamic.h"
#include "preload/session/process.h"
#include "preload/unwinding/readable.h"
#include "preload/unwinding/unwinder.h"

struct loaded_module {
    void *_Atomic start; /* NULL: this entry is free */
    const struct link_map *link_map;
    uintptr_t bias;
    uintptr_t code_start, code_end; /* both 0 if that is not known */
    uint32_t id, first_range, range_count;
    bool is_go;
};

static struct loaded_module modules[1 << MP_MODULE_INDEX_BITS];
static _Atomic uint32_t module_end = MP_FIRST_FILE_MODULE;

/* The process for which MP_MODULE_GENERATED_CODE has its id. A forked child needs another. */
static _Atomic uint32_t generated_code_process;

_Atomic uint64_t mp_module_table_generation = 1;

static bool ask_collector(struct loaded_module *module, const char *name, const void *address)
{
    struct mp_mailbox_request *request = mp_process_request(MP_REQUEST_MODULE, name);
    if (!request)
        return false;
    request->body.module.address = (uintptr_t)address;
    bool answered = mp_mailbox_send(mp_control, request);
    module->id = answered ? request->body.module.id : 0;
    module->first_range = request->body.module.first_range;
    module->range_count = request->body.module.range_count;
    mp_mailbox_end(request);
    if (!answered || (uint64_t)module->first_range + module->range_count > MP_MAX_WRAPPER_RANGES)
        module->first_range = module->range_count = 0;
    return answered;
}

static const ElfW(Phdr) * find_segments(const struct dl_find_object *object, size_t *count)
{
    if (object->dlfo_link_map == _r_debug.r_map) {
        *count = getauxval(AT_PHNUM);
        return (const void *)getauxval(AT_PHDR);
    }
    /* Linkers put the headers in a library's first page. */
    const ElfW(Ehdr) *header = object->dlfo_map_start;
    *count = 0;
    if (!mp_is_readable((uintptr_t)header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > (size_t)getpagesize())
        return NULL;
    *count = header->e_phnum;
    return (const void *)((const char *)header + header->e_phoff);
}

static bool has_go_note(uintptr_t notes, const ElfW(Phdr) * segment)
{
    size_t padding = segment->p_align == 8 ? 7 : 3;
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) + sizeof "Go" <= segment->p_filesz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + offset);
        if (!mp_is_readable((uintptr_t)note) || !mp_is_readable((uintptr_t)(note + 1)))
            return false;
        if (memcmp(note + 1, "Go", sizeof "Go") == 0)
            return true;
        offset = (offset + sizeof *note + note->n_namesz + padding) & ~padding;
        offset = (offset + note->n_descsz + padding) & ~padding;
    }
    return false;
}

static void read_segments(struct loaded_module *module, const struct dl_find_object *object)
{
    size_t count;
    const ElfW(Phdr) *segments = find_segments(object, &count);
    module->code_start = module->code_end = 0;
    /* Go's note is missing without a build id, and this symbol where Go code is linked into a C program. */
    module->is_go = mp_dynamic_find(module->link_map, "crosscall2", NULL) != NULL;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = module->bias + segments[i].p_vaddr;
        if (segments[i].p_type == PT_NOTE)
            module->is_go |= has_go_note(start, &segments[i]);
        /* They are in order of address. */
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X)) {
            module->code_start = module->code_end ? module->code_start : start;
            module->code_end = start + segments[i].p_memsz;
        }
    }
}

uint32_t mp_module_table_index(const struct dl_find_object *object)
{
    uint32_t index = module_end;
    for (uint32_t i = MP_FIRST_FILE_MODULE; i < module_end; i++) {
        if (!modules[i].start)
            index = i;
        else if (modules[i].link_map == object->dlfo_link_map)
            return i;
    }
    if (index == sizeof modules / sizeof *modules)
        return MP_MODULE_GENERATED_CODE;
    struct loaded_module *module = &modules[index];
    module->link_map = object->dlfo_link_map;
    module->bias = object->dlfo_link_map->l_addr;
    if (!ask_collector(module, module->link_map->l_name, module->link_map->l_ld))
        return MP_MODULE_GENERATED_CODE;
    read_segments(module, object);
    module->start = object->dlfo_map_start;
    if (index == module_end)
        module_end++;
    return index;
}

bool mp_module_table_is_code(uint32_t index, uintptr_t address)
{
    const struct loaded_module *module = &modules[index];
    return !module->code_end || (address >= module->code_start && address < module->code_end);
}

bool mp_module_table_is_go(uint32_t index)
{
    return modules[index].is_go;
}

bool mp_module_table_is_wrapper(uint32_t index, uintptr_t address)
{
    const struct loaded_module *module = &modules[index];
    const struct mp_wrapper_range *ranges = mp_control->wrapper_ranges + module->first_range;
    uint64_t offset = address - module->bias;
    for (uint32_t low = 0, high = module->range_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (offset < ranges[middle].start)
            high = middle;
        else if (offset >= ranges[middle].end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

static void ask_about_generated_code(void *unused)
{
    (void)unused;
    if (generated_code_process != mp_process->id)
        ask_collector(&modules[MP_MODULE_GENERATED_CODE], NULL, NULL);
    generated_code_process = mp_process->id;
}

uint64_t mp_module_table_frame(uint32_t index, uintptr_t address)
{
    if (index == MP_MODULE_NONE)
        return MP_NO_FRAME;
    if (index == MP_MODULE_GENERATED_CODE && generated_code_process != mp_process->id)
        mp_unwinder_run(ask_about_generated_code, NULL);
    uint64_t offset = (address - modules[index].bias) & ((UINT64_C(1) << MP_MODULE_SHIFT) - 1);
    return (uint64_t)modules[index].id << MP_MODULE_SHIFT | offset;
}

static bool is_unloaded(const struct loaded_module *module)
{
    void *start = module->start;
    struct dl_find_object object;
    return start && (_dl_find_object(start, &object) != 0 || object.dlfo_link_map != module->link_map);
}

bool mp_module_table_any_unloaded(void)
{
    for (uint32_t i = MP_FIRST_FILE_MODULE; i < module_end; i++)
        if (is_unloaded(&modules[i]))
            return true;
    return false;
}

void mp_module_table_drop_unloaded(void)
{
    for (uint32_t i = MP_FIRST_FILE_MODULE; i < module_end; i++)
        if (is_unloaded(&modules[i]))
            modules[i].start = NULL;
    mp_module_table_generation++;
    mp_control->epoch++;
}
