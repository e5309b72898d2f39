#include "preload/session/detours.h"

#include <sys/mman.h>

#include "preload/session/dynamic.h"
#include "preload/session/own_memory.h"

enum {
    AREA_BYTES = MP_MAX_DETOURS * MP_DETOUR_SLOT_BYTES,
    SEARCH_STEP_BYTES = 1 << 20,
    HIDDEN_VERSION = 0x8000
};

struct mp_attach_state *mp_attach_state;

static const ElfW(Sym) * default_version(const struct link_map *module, const char *name)
{
    const ElfW(Half) *versions = mp_dynamic_table(module, DT_VERSYM);
    const ElfW(Sym) *first = mp_dynamic_table(module, DT_SYMTAB), *symbol = NULL;
    while ((symbol = mp_dynamic_find(module, name, symbol)) && versions &&
           versions[symbol - first] & HIDDEN_VERSION) {
    }
    return symbol;
}

static struct mp_definition find_definition(const char *name)
{
    const struct link_map *module = mp_dynamic_object_at(mp_detours_find).dlfo_link_map;
    while (module->l_prev)
        module = module->l_prev;
    for (; module; module = module->l_next) {
        const ElfW(Sym) *symbol = default_version(module, name);
        /* An executable's copy of the loader's data is not kept up to date, and any shim only passes calls
         * on. */
        if (symbol && (module->l_prev || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT) &&
            !mp_dynamic_find(module, "memprof_api_1", NULL))
            return (struct mp_definition){module, symbol, (char *)module->l_addr + symbol->st_value};
    }
    return (struct mp_definition){0};
}

struct definition_search {
    const char *name;
    struct mp_definition found;
};

static int search_while_locked(struct dl_phdr_info *first, size_t size_bytes, void *data)
{
    (void)first, (void)size_bytes;
    struct definition_search *search = data;
    search->found = find_definition(search->name);
    return 1;
}

/* Other threads may be running, and only the loader's lock keeps them from unloading a module. */
struct mp_definition mp_detours_find(const char *name)
{
    struct definition_search search = {.name = name};
    dl_iterate_phdr(search_while_locked, &search);
    return search.found;
}

static bool is_near(uint64_t a, uint64_t b)
{
    return (a > b ? a - b : b - a) < MP_DETOUR_REACH_BYTES - AREA_BYTES;
}

/* 0 unless it comes to lie near the function. The collector writes it, as a debugger would. */
static uint64_t map_area(uint64_t hint, uint64_t function)
{
    long area =
        syscall(SYS_mmap, hint, AREA_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    if (area != -1 && is_near((uint64_t)area, function)) {
        mp_own_memory_adopt((void *)area, AREA_BYTES);
        return (uint64_t)area;
    }
    if (area != -1)
        syscall(SYS_munmap, area, AREA_BYTES);
    return 0;
}

/* Each area has room for all detours, so a slot's place in it is its detour's number. */
static uint64_t find_area(uint64_t function)
{
    for (uint32_t i = 0; i < mp_attach_state->progress.detour_count; i++) {
        uint64_t area = mp_attach_state->detours[i].slot - i * (uint64_t)MP_DETOUR_SLOT_BYTES;
        if (is_near(area, function))
            return area;
    }
    /* Above an executable it would be in the way of the heap. */
    uint64_t area = map_area(0, function), hint = function - function % SEARCH_STEP_BYTES;
    for (; !area && hint > SEARCH_STEP_BYTES && is_near(hint, function); hint -= SEARCH_STEP_BYTES)
        area = map_area(hint - SEARCH_STEP_BYTES, function);
    return area;
}

bool mp_detours_add(const struct mp_detour *detour)
{
    uint32_t count = mp_attach_state->progress.detour_count;
    if (mp_detours_original((void *)detour->function) != (void *)detour->function)
        return true;
    uint64_t area = count < MP_MAX_DETOURS ? find_area(detour->function) : 0;
    if (!area)
        return false;
    mp_attach_state->detours[count] = *detour;
    mp_attach_state->detours[count].slot = area + count * (uint64_t)MP_DETOUR_SLOT_BYTES;
    mp_attach_state->progress.detour_count++;
    return true;
}

void *mp_detours_original(const void *function)
{
    for (uint32_t i = 0; mp_attach_state && i < mp_attach_state->progress.detour_count; i++)
        if (mp_attach_state->detours[i].function == (uintptr_t)function)
            return (void *)(mp_attach_state->detours[i].slot + MP_DETOUR_ORIGINAL_OFFSET);
    return (void *)function;
}

void *mp_detours_function(const void *original)
{
    for (uint32_t i = 0; mp_attach_state && i < mp_attach_state->progress.detour_count; i++)
        if (mp_attach_state->detours[i].slot + MP_DETOUR_ORIGINAL_OFFSET == (uintptr_t)original)
            return (void *)mp_attach_state->detours[i].function;
    return (void *)original;
}
