#include "preload/session/detours.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "preload/session/dynamic.h"
#include "preload/session/own_memory.h"

enum {
    AREA_BYTES = MP_MAX_DETOURS * MP_DETOUR_SLOT_BYTES,
    SEARCH_STEP_BYTES = 1 << 20,
    HIDDEN_VERSION = 0x8000
};

struct mp_attach_state *mp_attach_state;

/* After an attach the list is in that state, where the collector finds what to undo. */
static struct mp_detour own_detours[MP_MAX_DETOURS];
static uint32_t own_count;

static uint32_t *counter(void)
{
    return mp_attach_state ? &mp_attach_state->progress.detour_count : &own_count;
}

uint32_t mp_detours_count(void)
{
    return *counter();
}

struct mp_detour *mp_detours_at(uint32_t index)
{
    return (mp_attach_state ? mp_attach_state->detours : own_detours) + index;
}

static const ElfW(Sym) * default_version(const struct link_map *module, const char *name)
{
    const ElfW(Half) *versions =
        mp_dynamic_is_malloc_debug(module) ? NULL : mp_dynamic_table(module, DT_VERSYM);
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

/* 0 unless it comes to lie near the function. */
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
    for (uint32_t i = 0; i < mp_detours_count(); i++) {
        uint64_t area = mp_detours_at(i)->slot - i * (uint64_t)MP_DETOUR_SLOT_BYTES;
        if (is_near(area, function))
            return area;
    }
    /* Above an executable it would be in the way of the heap. */
    uint64_t area = map_area(0, function), hint = function - function % SEARCH_STEP_BYTES;
    for (; !area && hint > SEARCH_STEP_BYTES && is_near(hint, function); hint -= SEARCH_STEP_BYTES)
        area = map_area(hint - SEARCH_STEP_BYTES, function);
    /* mimalloc 3 reserves all that is in reach below the libraries. */
    for (hint = function; !area && is_near(hint, function); hint += SEARCH_STEP_BYTES)
        area = map_area(hint, function);
    return area;
}

struct mp_detour *mp_detours_add(const struct mp_detour *detour)
{
    uint32_t index = 0;
    while (index < mp_detours_count() &&
           (mp_detours_at(index)->function || !is_near(mp_detours_at(index)->slot, detour->function)))
        index++;
    uint64_t area = index < MP_MAX_DETOURS ? find_area(detour->function) : 0;
    if (!area)
        return NULL;
    struct mp_detour added = *detour;
    added.slot = index < mp_detours_count() ? mp_detours_at(index)->slot
                                            : area + index * (uint64_t)MP_DETOUR_SLOT_BYTES;
    *mp_detours_at(index) = added;
    *counter() += index == mp_detours_count();
    return mp_detours_at(index);
}

void mp_detours_drop(struct mp_detour *detour)
{
    *detour = (struct mp_detour){.slot = detour->slot};
}

struct mp_detour *mp_detours_of(const void *function)
{
    for (uint32_t i = 0; function && i < mp_detours_count(); i++)
        if (mp_detours_at(i)->function == (uintptr_t)function)
            return mp_detours_at(i);
    return NULL;
}

bool mp_detours_is_installed(const struct mp_detour *detour)
{
    static const uint8_t none[MP_DETOUR_JUMP_BYTES];
    return memcmp(detour->jump, none, sizeof none) != 0 &&
           memcmp((const void *)detour->function, detour->jump, sizeof detour->jump) == 0;
}

/* For a process that may not have writable code. On aarch64 the page would go on demanding landing pads. */
static bool write_as_debugger(uint64_t address, const void *bytes, size_t size_bytes)
{
    long memory = MP_SIGNS_RETURN_ADDRESSES
                      ? -1
                      : syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_WRONLY | O_CLOEXEC);
    bool is_written =
        memory >= 0 && syscall(SYS_pwrite64, memory, bytes, size_bytes, address) == (long)size_bytes;
    if (memory >= 0)
        syscall(SYS_close, memory);
    return is_written;
}

bool mp_detours_write_code(uint64_t address, const void *bytes, size_t size_bytes)
{
    uint64_t start = address & -(uint64_t)getpagesize(), length = address + size_bytes - start;
    if (syscall(SYS_mprotect, start, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return write_as_debugger(address, bytes, size_bytes);
    size_t offset = address % sizeof(uint64_t);
    if (offset + size_bytes <= sizeof(uint64_t)) {
        uint64_t *place = (uint64_t *)(address - offset), word = *place;
        memcpy((char *)&word + offset, bytes, size_bytes);
        __atomic_store_n(place, word, __ATOMIC_RELEASE);
    } else {
        memcpy((void *)address, bytes, size_bytes);
    }
    __builtin___clear_cache((char *)address, (char *)address + size_bytes);
    syscall(SYS_mprotect, start, length, PROT_READ | PROT_EXEC);
    return true;
}

void *mp_detours_original(const void *function)
{
    const struct mp_detour *detour = mp_detours_of(function);
    return detour ? (void *)(detour->slot + MP_DETOUR_ORIGINAL_OFFSET) : (void *)function;
}

void *mp_detours_function(const void *original)
{
    for (uint32_t i = 0; i < mp_detours_count(); i++)
        if (mp_detours_at(i)->slot + MP_DETOUR_ORIGINAL_OFFSET == (uintptr_t)original)
            return (void *)mp_detours_at(i)->function;
    return (void *)original;
}
