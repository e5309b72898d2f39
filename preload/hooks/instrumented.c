#include "preload/hooks/instrumented.h"

#include <link.h>
#include <memprof.h>
#include <string.h>

#include "preload/session/real.h"
#include "wire/arch.h"

/* Not by its exported name, which might be another shim's. */
extern MP_HIDDEN const struct memprof_api mp_api;

/* As memprof.h writes it. Each offset counts from where it stands. */
struct module_note {
    ElfW(Nhdr) header;
    char name[sizeof "memprof"];
    int32_t to_shim, to_has_api_2;
};

/* Returns true to end the search. */
typedef bool note_visitor(struct module_note *note);

static bool visit_notes(char *start, const char *end, size_t alignment, note_visitor *visit)
{
    for (char *at = start; end - at >= (ptrdiff_t)sizeof(struct module_note);) {
        struct module_note *note = (struct module_note *)at;
        if (note->header.n_namesz == sizeof note->name && note->header.n_type == 1 &&
            memcmp(note->name, "memprof", sizeof note->name) == 0 && visit(note))
            return true;
        size_t head_bytes = (sizeof note->header + note->header.n_namesz + alignment - 1) & -alignment;
        at += (head_bytes + note->header.n_descsz + alignment - 1) & -alignment;
    }
    return false;
}

static int visit_module(struct dl_phdr_info *module, size_t size_bytes, void *visit)
{
    (void)size_bytes;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        char *start = (char *)module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE &&
            visit_notes(start, start + segment->p_memsz, segment->p_align == 8 ? 8 : 4, visit))
            return true;
    }
    return false;
}

static bool set_api(struct module_note *note, const struct memprof_api *api)
{
    *(const struct memprof_api **)((char *)&note->to_shim + note->to_shim) = api;
    *(int *)((char *)&note->to_has_api_2 + note->to_has_api_2) = api != NULL;
    return false;
}

static bool connect_module(struct module_note *note)
{
    return set_api(note, &mp_api);
}

static bool disconnect_module(struct module_note *note)
{
    return set_api(note, NULL);
}

void mp_instrumented_connect(bool is_connected)
{
    dl_iterate_phdr(visit_module, is_connected ? connect_module : disconnect_module);
}

static bool is_the_programs(struct module_note *note)
{
    return !mp_is_shim_code(note);
}

bool mp_instrumented_is_loaded(void)
{
    return dl_iterate_phdr(visit_module, is_the_programs);
}

const void *mp_instrumented_find(const char *name)
{
    return strcmp(name, "memprof_api_1") == 0 || strcmp(name, "memprof_api_2") == 0 ? &mp_api : NULL;
}
