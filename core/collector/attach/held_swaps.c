#include "core/collector/attach/held_swaps.h"

#include <unistd.h>

/* None of the structures that are read is larger, and no process has more of them. */
enum { MAX_STRUCTURE_BYTES = 32 << 10, MAX_VARIABLES_BYTES = 1 << 20, MAX_STRUCTURES = 256 };

/* The Vulkan loader's marks in the second word of an instance, and in the first of a device's table. */
#define INSTANCE_MAGIC UINT64_C(0x10aded010110aded)
#define DEVICE_MAGIC UINT64_C(0x10aded040410aded)

/* As many as can be read. */
static GArray *read_words(const struct mp_target *target, uint64_t address, size_t size_bytes)
{
    GArray *words = g_array_sized_new(false, false, sizeof(uint64_t), (guint)(size_bytes / sizeof(uint64_t)));
    ssize_t length = pread(target->memory_fd, words->data, size_bytes, (off_t)address);
    return g_array_set_size(words, (guint)((size_t)MAX(length, 0) / sizeof(uint64_t)));
}

static uint64_t word_at(const GArray *words, guint index)
{
    return g_array_index(words, uint64_t, index);
}

static GArray *read_variables(const struct mp_target *target, const struct mp_target_module *module)
{
    Dwarf_Addr bias;
    Elf *elf = dwfl_module_getelf(module->symbols, &bias);
    GArray *variables = g_array_new(false, false, sizeof(uint64_t));
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
            continue;
        g_autoptr(GArray) words = read_words(target, (bias + segment.p_vaddr) & -sizeof(uint64_t),
                                             MIN(segment.p_memsz + sizeof(uint64_t), MAX_VARIABLES_BYTES));
        g_array_append_vals(variables, words->data, words->len);
    }
    return variables;
}

/* Reading a device's memory could have effects. */
static bool is_in_heap(const struct mp_target *target, uint64_t address)
{
    const struct mp_mapping *mapping = mp_maps_find(target->maps, address);
    return mapping && mapping->writable && !mapping->inode && address % sizeof(uint64_t) == 0;
}

static bool is_code(const struct mp_target *target, uint64_t address)
{
    const struct mp_mapping *mapping = mp_maps_find(target->maps, address);
    return mapping && mapping->executable && mapping->inode;
}

static void add(GArray *held, uint64_t address, enum mp_swap swap)
{
    g_array_append_vals(held, &(struct mp_held_swap){address, swap}, 1);
}

/* libglvnd and Mesa both keep a function's name, and in the next word its address. */
static void find_named(const struct mp_target *target, const GArray *words, GArray *held)
{
    for (guint i = 0; i + 1 < words->len; i++) {
        const struct mp_mapping *text = mp_maps_find(target->maps, word_at(words, i));
        char name[sizeof "eglSwapBuffersWithDamageKHR"];
        if (!text || text->shared || !is_code(target, word_at(words, i + 1)) ||
            !mp_target_read(target, word_at(words, i), name, sizeof name) || name[sizeof name - 1])
            continue;
        enum mp_swap swap = mp_swap_named(name);
        if (swap >= MP_EXPORTED_SWAPS && swap < MP_SWAPS)
            add(held, word_at(words, i + 1), swap);
    }
}

static void find_in_egl(const struct mp_target *target, const GArray *variables, GArray *held)
{
    find_named(target, variables, held);
    for (guint i = 0, count = 0; i < variables->len && count < MAX_STRUCTURES; i++) {
        if (!is_in_heap(target, word_at(variables, i)))
            continue;
        g_autoptr(GArray) words = read_words(target, word_at(variables, i), MAX_STRUCTURE_BYTES);
        find_named(target, words, held);
        count++;
    }
}

/*
 * The loader's own function jumps through a device's table. The place in that table changes with each version
 * of Vulkan, and is the function's only large displacement from a register. 0 if there is none.
 */
static uint32_t find_table_offset(const struct mp_target *target, struct mp_span function)
{
    enum { JUMP_OR_CALL = 0xff, LOAD = 0x8b, MODE_MASK = 0xc0, LONG_DISPLACEMENT = 0x80, MIN_OFFSET = 0x400 };
    uint8_t code[256];
    size_t size_bytes = MIN(function.end - function.start, sizeof code);
    if (!mp_target_read(target, function.start, code, size_bytes))
        return 0;
    for (const uint8_t *at = code; at + 2 + sizeof(uint32_t) <= code + size_bytes; at++) {
        uint32_t offset;
        memcpy(&offset, at + 2, sizeof offset);
        if ((at[0] == JUMP_OR_CALL || at[0] == LOAD) && (at[1] & MODE_MASK) == LONG_DISPLACEMENT &&
            offset >= MIN_OFFSET && offset < MAX_STRUCTURE_BYTES && offset % sizeof(uint64_t) == 0)
            return offset;
    }
    return 0;
}

struct vulkan_search {
    const struct mp_target *target;
    GHashTable *seen, *instances;
    GArray *structures; /* the addresses of instances, drivers and devices */
    uint32_t table_offset;
    GArray *held;
};

/* The variables lead to instances, those to drivers, which point back, and those to devices. */
static void follow_pointers(struct vulkan_search *search, const GArray *words)
{
    const struct mp_target *target = search->target;
    for (guint i = 0; i < words->len && search->structures->len < MAX_STRUCTURES; i++) {
        uint64_t address = word_at(words, i), head[2], present;
        if (!is_in_heap(target, address) || !g_hash_table_add(search->seen, GSIZE_TO_POINTER(address)) ||
            !mp_target_read(target, address, head, sizeof head))
            continue;
        if (head[1] == INSTANCE_MAGIC)
            g_hash_table_add(search->instances, GSIZE_TO_POINTER(address));
        else if (head[0] != DEVICE_MAGIC &&
                 !g_hash_table_contains(search->instances, GSIZE_TO_POINTER(head[1])))
            continue;
        g_array_append_val(search->structures, address);
        if (head[0] == DEVICE_MAGIC &&
            mp_target_read(target, address + search->table_offset, &present, sizeof present) &&
            is_code(target, present))
            add(search->held, present, MP_SWAP_VULKAN);
    }
}

static void find_in_vulkan(const struct mp_target *target, const GArray *variables, struct mp_span function,
                           GArray *held)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) instances = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) structures = g_array_new(false, false, sizeof(uint64_t));
    struct vulkan_search search = {target, seen, instances, structures, find_table_offset(target, function),
                                   held};
    if (search.table_offset)
        follow_pointers(&search, variables);
    for (guint i = 0; i < structures->len; i++) {
        g_autoptr(GArray) words = read_words(target, word_at(structures, i), MAX_STRUCTURE_BYTES);
        follow_pointers(&search, words);
    }
}

void mp_held_swaps_find(const struct mp_target *target, const struct mp_target_module *module,
                        enum mp_swap exported, GArray *held)
{
    g_autoptr(GArray) variables = read_variables(target, module);
    if (exported == MP_SWAP_EGL)
        find_in_egl(target, variables, held);
    else
        find_in_vulkan(target, variables, mp_target_symbol(module, mp_swap_name(exported)), held);
}
