#include "preload/hooks/instrumented.h"

#include <link.h>
#include <memprof.h>
#include <string.h>

#include "wire/arch.h"

/* Not by its exported name, which might be another shim's. */
extern MP_HIDDEN const struct memprof_api mp_api;

/* As memprof.h writes it. Each offset counts from where it stands. */
struct module_note {
    ElfW(Nhdr) header;
    char name[sizeof "memprof"];
    int32_t to_shim, to_has_api_2;
};

static void connect_notes(char *start, const char *end, size_t alignment, const struct memprof_api *api)
{
    for (char *at = start; end - at >= (ptrdiff_t)sizeof(struct module_note);) {
        struct module_note *note = (struct module_note *)at;
        if (note->header.n_namesz == sizeof note->name && note->header.n_type == 1 &&
            memcmp(note->name, "memprof", sizeof note->name) == 0) {
            *(const struct memprof_api **)((char *)&note->to_shim + note->to_shim) = api;
            *(int *)((char *)&note->to_has_api_2 + note->to_has_api_2) = api != NULL;
        }
        size_t head_bytes = (sizeof note->header + note->header.n_namesz + alignment - 1) & -alignment;
        at += (head_bytes + note->header.n_descsz + alignment - 1) & -alignment;
    }
}

static int connect_module(struct dl_phdr_info *module, size_t size_bytes, void *api)
{
    (void)size_bytes;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        char *start = (char *)module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            connect_notes(start, start + segment->p_memsz, segment->p_align == 8 ? 8 : 4, api);
    }
    return 0;
}

void mp_instrumented_connect(bool is_connected)
{
    dl_iterate_phdr(connect_module, is_connected ? (void *)&mp_api : NULL);
}

const void *mp_instrumented_find(const char *name)
{
    return strcmp(name, "memprof_api_1") == 0 || strcmp(name, "memprof_api_2") == 0 ? &mp_api : NULL;
}
