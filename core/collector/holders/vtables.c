#include "core/collector/holders/vtables.h"

#include <string.h>

#include "core/symbols/names.h"
#include "core/symbols/type_names.h"
#include "core/symbols/variables.h"

enum { MAX_NAME_BYTES = 1024 };

void mp_vtables_init(struct mp_vtables *vtables, const struct mp_loaded_files *files)
{
    vtables->files = files;
    mp_table_init(&vtables->numbers);
    vtables->list = g_array_set_size(g_array_new(false, true, sizeof(struct mp_vtable)), 1);
}

void mp_vtables_destroy(struct mp_vtables *vtables)
{
    for (guint i = 0; i < vtables->list->len; i++)
        g_free(mp_vtable_at(vtables, i)->mangled_name);
    g_array_unref(vtables->list);
    mp_table_destroy(&vtables->numbers);
}

/* Only a file's constants are read, so that nothing of the program's data can get into a capture as a name.
 */
static char *read_type_name(const struct mp_loaded_files *files, uint64_t information)
{
    struct {
        uint64_t vtable, name;
    } header;
    mp_remote_read(&files->layout->remote, information, &header, sizeof header);
    const struct mp_mapping *mapping = mp_maps_find(files->layout->maps, header.name);
    if (!mp_loaded_files_at(files, header.vtable) || !mp_loaded_files_at(files, header.name) || !mapping ||
        !mapping->inode || mapping->writable)
        return NULL;
    char name[MAX_NAME_BYTES + 1] = "";
    mp_remote_read(&files->layout->remote, header.name, name,
                   MIN(MAX_NAME_BYTES, mapping->end - header.name));
    /* gcc marks a name that is private to its source file. */
    const char *start = name + (*name == '*');
    return *start && strchr("123456789NSZ", *start) ? g_strconcat("_ZTS", start, NULL) : NULL;
}

/* A whole object's vtable is preceded by a zero, and by the address of its type information if it has any. */
static uint32_t examine(struct mp_vtables *vtables, uint64_t address)
{
    const struct mp_loaded_files *files = vtables->files;
    struct {
        uint64_t offset_to_top, information;
    } before;
    mp_remote_read(&files->layout->remote, address - sizeof before, &before, sizeof before);
    if (before.offset_to_top || (before.information && !mp_loaded_files_at(files, before.information)))
        return 0;
    mp_loaded_files_open(files, address);
    struct mp_vtable vtable = {
        address, .mangled_name = before.information ? read_type_name(files, before.information) : NULL};
    return g_array_append_val(vtables->list, vtable)->len - 1;
}

uint32_t mp_vtables_find(struct mp_vtables *vtables, uint64_t address)
{
    if (!address || address % sizeof address)
        return 0;
    struct mp_slot *slot = mp_table_probe(&vtables->numbers, address);
    if (slot->key)
        return (uint32_t)slot->number;
    if (!mp_loaded_files_at(vtables->files, address))
        return 0;
    uint32_t number = examine(vtables, address);
    mp_table_fill(&vtables->numbers, slot, (struct mp_slot){address, .number = number});
    return number;
}

static char *demangle(const char *mangled_name)
{
    static const char prefix[] = "typeinfo name for ";
    g_autofree char *name = mp_name_from_symbol(mangled_name);
    return g_str_has_prefix(name, prefix) ? mp_type_name_simplify(name + strlen(prefix)) : NULL;
}

void mp_vtables_name(struct mp_vtables *vtables, struct mp_types *types, GStringChunk *text)
{
    for (guint i = 1; i < vtables->list->len; i++) {
        struct mp_vtable *vtable = mp_vtable_at(vtables, i);
        const struct mp_loaded_file *file = mp_loaded_files_at(vtables->files, vtable->address);
        g_autofree char *demangled = vtable->mangled_name ? demangle(vtable->mangled_name) : NULL;
        const char *name =
            demangled ? demangled : mp_variables_vtable(types, file->symbols, vtable->address - file->bias);
        if (name) {
            vtable->name = g_string_chunk_insert_const(text, name);
            vtable->type = mp_variables_type_named(types, file->symbols, name);
        }
    }
}
