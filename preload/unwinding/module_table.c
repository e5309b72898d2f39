#include "preload/unwinding/module_table.h"

#include "preload/session/dynamic.h"
#include "preload/session/known_modules.h"
#include "preload/session/process.h"
#include "preload/unwinding/readable.h"
#include "preload/unwinding/unwinder.h"
#include "wire/hash.h"
#include "wire/text.h"

enum { READABLE_PAGES = 2048 };

struct loaded_module {
    void *_Atomic start; /* NULL: this entry is free */
    const struct link_map *link_map;
    uintptr_t bias;
    uintptr_t code_start, code_end; /* both 0 if that is not known */
    struct mp_module_answer known;
    bool is_go;
};

static struct loaded_module modules[1 << MP_MODULE_INDEX_BITS];
static _Atomic uint32_t module_end = MP_FIRST_FILE_MODULE;

/* The process for which MP_MODULE_GENERATED_CODE has its id. A forked child needs another. */
static _Atomic uint32_t generated_code_process;

_Atomic uint64_t mp_module_table_generation = 1;

/* Leaves word of a module for a collector that does not answer now. Returns its id, or 0. */
static uint32_t describe_for_later(const struct mp_module_mark *mark, const char *name)
{
    struct mp_arena_header *arena = mp_process_arena();
    uint32_t index =
        arena->late_module_count < MP_LATE_MODULES ? arena->late_module_count++ : MP_LATE_MODULES;
    if (index >= MP_LATE_MODULES)
        return 0;
    arena->late_modules[index].mark = *mark;
    MP_JOIN(arena->late_modules[index].name, name);
    return MP_FIRST_LATE_MODULE_ID + index;
}

static bool ask_collector(struct loaded_module *module, const struct mp_module_mark *mark, const char *name)
{
    struct mp_module_answer *known = &module->known;
    uint64_t key = mp_known_modules_key(mark, name, MP_REQUEST_MODULE, 0);
    struct mp_mailbox_request *request =
        mp_known_modules_find(key, known) ? NULL : mp_process_request(MP_REQUEST_MODULE, name);
    if (request) {
        request->body.module.mark = *mark;
        if (mp_mailbox_send(request)) {
            *known = request->body.module.answer;
            if (request->body.module.has_file)
                mp_known_modules_add(key, *known);
        }
        mp_mailbox_end(request);
    }
    if ((uint64_t)known->first_range + known->range_count > MP_MAX_WRAPPER_RANGES)
        known->first_range = known->range_count = 0;
    if (!known->id)
        known->id = describe_for_later(mark, name);
    return known->id != 0;
}

/* For a collector that may not look into this process. The result lasts until the next call. */
static const char *path_of(const struct link_map *link_map)
{
    static char path[PATH_MAX];
    const char *name = link_map->l_name;
    if (!name[0])
        return mp_process_executable();
    return strchr(name, '/') ? mp_process_absolute_path(path, name) : name;
}

static void read_notes(struct loaded_module *module, struct mp_module_mark *mark, const ElfW(Phdr) * segment)
{
    size_t padding = segment->p_align == 8 ? 7 : 3;
    uintptr_t notes = module->bias + segment->p_vaddr;
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) + sizeof "GNU" <= segment->p_filesz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + offset);
        if (!mp_is_readable((uintptr_t)note) || !mp_is_readable((uintptr_t)(note + 1)))
            return;
        module->is_go |= memcmp(note + 1, "Go", sizeof "Go") == 0;
        offset = (offset + sizeof *note + note->n_namesz + padding) & ~padding;
        if (note->n_type == NT_GNU_BUILD_ID && memcmp(note + 1, "GNU", sizeof "GNU") == 0 &&
            !mark->build_id_bytes && note->n_descsz <= sizeof mark->build_id &&
            offset + note->n_descsz <= segment->p_filesz &&
            mp_is_readable((notes + offset + note->n_descsz - 1) & -sizeof(uintptr_t))) {
            mark->build_id_bytes = (uint8_t)note->n_descsz;
            memcpy(mark->build_id, (const void *)(notes + offset), note->n_descsz);
        }
        offset = (offset + note->n_descsz + padding) & ~padding;
    }
}

static void read_segments(struct loaded_module *module, struct mp_module_mark *mark)
{
    size_t count;
    const ElfW(Phdr) *segments = mp_dynamic_segments(module->link_map, &count);
    module->code_start = module->code_end = 0;
    /* Go's note is missing without a build id, and this symbol where Go code is linked into a C program. */
    module->is_go = mp_dynamic_find(module->link_map, "crosscall2", NULL) != NULL;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = module->bias + segments[i].p_vaddr;
        if (segments[i].p_type == PT_NOTE)
            read_notes(module, mark, &segments[i]);
        /* They are in order of address. */
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X)) {
            module->code_start = module->code_end ? module->code_start : start;
            module->code_end = start + segments[i].p_memsz;
        }
    }
}

uint32_t mp_module_table_find(const struct dl_find_object *object)
{
    for (uint32_t i = MP_FIRST_FILE_MODULE; i < module_end; i++)
        if (modules[i].start && modules[i].link_map == object->dlfo_link_map)
            return i;
    return 0;
}

struct mp_module_mark mp_module_table_mark(const struct link_map *link_map)
{
    struct mp_module_mark mark = {.address = (uintptr_t)link_map->l_ld};
    read_segments(&(struct loaded_module){.link_map = link_map, .bias = link_map->l_addr}, &mark);
    return mark;
}

uint32_t mp_module_table_index(const struct dl_find_object *object)
{
    uint32_t index = mp_module_table_find(object);
    if (index)
        return index;
    for (index = MP_FIRST_FILE_MODULE; index < module_end && modules[index].start;)
        index++;
    if (index == sizeof modules / sizeof *modules)
        return MP_MODULE_GENERATED_CODE;
    struct loaded_module *module = &modules[index];
    module->link_map = object->dlfo_link_map;
    module->bias = object->dlfo_link_map->l_addr;
    struct mp_module_mark mark = {.address = (uintptr_t)module->link_map->l_ld};
    read_segments(module, &mark);
    if (!ask_collector(module, &mark, path_of(module->link_map)))
        return MP_MODULE_GENERATED_CODE;
    module->start = object->dlfo_map_start;
    if (index == module_end)
        module_end++;
    return index;
}

bool mp_module_table_is_readable(uintptr_t address)
{
    /* Each is a hash of a page and of all that may have changed since. A forked child watches no page. */
    static _Atomic uint64_t readable_pages[READABLE_PAGES];
    uintptr_t page = address / MP_PAGE_BYTES;
    uint64_t changes = mp_module_table_generation + mp_revocation_count;
    uint64_t hash = mp_hash_mix(mp_hash_mix(0, changes << 32 | mp_process->id), page);
    _Atomic uint64_t *known = &readable_pages[page % READABLE_PAGES];
    if (*known == hash)
        return true;
    if (!mp_readable_ask(page * MP_PAGE_BYTES))
        return false;
    atomic_store_explicit(known, hash, memory_order_relaxed);
    return true;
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
    const struct mp_wrapper_range *ranges = mp_control->wrapper_ranges + module->known.first_range;
    uint64_t offset = address - module->bias;
    for (uint32_t low = 0, high = module->known.range_count; low < high;) {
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
        ask_collector(&modules[MP_MODULE_GENERATED_CODE], &(struct mp_module_mark){0}, "");
    generated_code_process = mp_process->id;
}

uint64_t mp_module_table_frame(uint32_t index, uintptr_t address)
{
    if (index == MP_MODULE_NONE)
        return MP_NO_FRAME;
    if (index == MP_MODULE_GENERATED_CODE && generated_code_process != mp_process->id)
        mp_unwinder_run(ask_about_generated_code, NULL);
    uint64_t offset = (address - modules[index].bias) & ((UINT64_C(1) << MP_MODULE_SHIFT) - 1);
    return (uint64_t)modules[index].known.id << MP_MODULE_SHIFT | offset;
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
