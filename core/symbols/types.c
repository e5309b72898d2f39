#include <dwarf.h>
#include <string.h>

#include "core/symbols/die_names.h"
#include "core/symbols/names.h"
#include "core/symbols/type_names.h"
#include "core/symbols/type_state.h"

/* This bounds the work on damaged DWARF, which can be cyclic. */
enum { MAX_DEPTH = 16 };

static void free_entry(void *data)
{
    struct mp_dwarf_type *entry = data;
    g_array_unref(entry->fields);
    g_free(entry);
}

struct mp_types *mp_types_new(void)
{
    struct mp_types types = {g_hash_table_new_full(NULL, NULL, NULL, free_entry), g_string_chunk_new(4096)};
    return g_memdup2(&types, sizeof types);
}

void mp_types_free(struct mp_types *types)
{
    g_hash_table_unref(types->by_entry);
    g_string_chunk_free(types->text);
    g_free(types);
}

GMutexLocker *mp_types_enter(struct mp_module *module)
{
    GMutexLocker *locker = module ? g_mutex_locker_new(&module->reading) : NULL;
    if (locker && !mp_module_read_symbols(module))
        g_clear_pointer(&locker, g_mutex_locker_free);
    return locker;
}

struct mp_data_index *mp_types_index(struct mp_module *module)
{
    if (!module->data_index && mp_module_debug_info(module))
        module->data_index = mp_data_index_new(module->debug_info);
    return module->data_index;
}

static bool follow(Dwarf_Die *die, unsigned attribute_name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, attribute_name, &attribute), target) != NULL;
}

/* Whether `name`, without its template arguments, is one of the words in `list`. */
static bool is_among(const char *name, const char *list)
{
    g_autofree char *word = g_strdup_printf(" %.*s ", (int)strcspn(name, "<"), name);
    return strstr(list, word) != NULL;
}

static bool has_method(Dwarf_Die *type, const char *name, int depth)
{
    Dwarf_Die child, base;
    for (int end = depth == MAX_DEPTH || dwarf_child(type, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_subprogram && g_strcmp0(dwarf_diename(&child), name) == 0) ||
            (tag == DW_TAG_inheritance && follow(&child, DW_AT_type, &base) &&
             dwarf_peel_type(&base, &base) == 0 && has_method(&base, name, depth + 1)))
            return true;
    }
    return false;
}

static enum mp_type_role library_role(const char *name)
{
    if (is_among(name,
                 " vector deque list forward_list map multimap set multiset unordered_map unordered_multimap"
                 " unordered_set unordered_multiset basic_string queue stack priority_queue valarray Vec"
                 " String VecDeque HashMap HashSet BTreeMap BTreeSet LinkedList BinaryHeap "))
        return MP_ROLE_CONTAINER;
    if (is_among(name, " unique_ptr shared_ptr function any Arc Rc "))
        return MP_ROLE_OWNER;
    if (is_among(name, " weak_ptr basic_string_view span reference_wrapper Weak Iter IterMut "))
        return MP_ROLE_BORROWER;
    return is_among(name, " pair ") ? MP_ROLE_PLAIN : MP_ROLE_WRAPPER;
}

static void find_role(struct mp_dwarf_type *entry, const char *whole_name)
{
    struct mp_type *type = &entry->type;
    const char *name = dwarf_diename(&entry->die) ? dwarf_diename(&entry->die) : "";
    g_autofree char *word = g_ascii_strdown(name, (gssize)strcspn(name, "<"));
    if (g_str_has_suffix(word, "iterator") || name[0] == '&') {
        type->role = MP_ROLE_BORROWER;
    } else if (mp_name_is_of_library(whole_name)) {
        type->role = library_role(name);
        type->is_node = strstr(word, "node") != NULL;
    } else if (strchr(name, '<') && has_method(&entry->die, "begin", 0)) {
        type->role = MP_ROLE_CONTAINER;
    } else if (strchr(name, '<') && has_method(&entry->die, "operator->", 0)) {
        type->role = MP_ROLE_OWNER;
    }
}

static void describe(struct mp_dwarf_type *entry, const char *whole_name)
{
    struct mp_type *type = &entry->type;
    Dwarf_Word size_bytes;
    type->size_bytes = dwarf_aggregate_size(&entry->die, &size_bytes) == 0 ? size_bytes : 0;
    switch (dwarf_tag(&entry->die)) {
    case DW_TAG_pointer_type:
        type->form = MP_TYPE_POINTER;
        type->role = whole_name[0] == '&'                                 ? MP_ROLE_BORROWER
                     : g_str_has_prefix(whole_name, "alloc::boxed::Box<") ? MP_ROLE_OWNER
                                                                          : MP_ROLE_PLAIN;
        break;
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        type->form = MP_TYPE_POINTER;
        type->role = MP_ROLE_BORROWER;
        break;
    case DW_TAG_array_type:
        type->form = MP_TYPE_ARRAY;
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        type->form = MP_TYPE_STRUCT;
        find_role(entry, whole_name);
        break;
    default:
        break;
    }
}

/* Takes off typedefs and qualifiers. `named` gets the entry that gives it its name. False for void. */
static bool peel(Dwarf_Die *die, Dwarf_Die *named)
{
    named->addr = NULL;
    for (int depth = 0; depth < 4 * MAX_DEPTH; depth++) {
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_typedef) {
            *named = *die;
        } else if (tag != DW_TAG_const_type && tag != DW_TAG_volatile_type && tag != DW_TAG_restrict_type &&
                   tag != DW_TAG_atomic_type) {
            follow(die, DW_AT_signature, die);
            if (!named->addr || dwarf_diename(die))
                *named = *die;
            return true;
        }
        if (!follow(die, DW_AT_type, die))
            break;
    }
    return false;
}

struct mp_dwarf_type *mp_types_load(struct mp_types *types, struct mp_module *module, Dwarf_Die *die)
{
    Dwarf_Die plain = *die, named;
    if (!peel(&plain, &named))
        return NULL;
    struct mp_dwarf_type *entry = g_hash_table_lookup(types->by_entry, plain.addr);
    if (entry)
        return entry;
    g_autofree char *whole_name = mp_die_names_type(mp_debug_info_names(module->debug_info), &named);
    g_autofree char *name = mp_type_name_simplify(whole_name);
    const Dwarf_Die *definition = dwarf_hasattr(&plain, DW_AT_declaration)
                                      ? mp_data_index_definition(mp_types_index(module), name)
                                      : NULL;
    entry = g_new(struct mp_dwarf_type, 1);
    *entry = (struct mp_dwarf_type){.type.name = g_string_chunk_insert_const(types->text, name),
                                    .type.number = g_hash_table_size(types->by_entry),
                                    .module = module,
                                    .die = definition ? *definition : plain,
                                    .fields = g_array_new(false, false, sizeof(struct mp_type_field))};
    describe(entry, whole_name);
    g_hash_table_insert(types->by_entry, plain.addr, entry);
    return entry;
}

struct mp_dwarf_type *mp_types_of_entry(struct mp_types *types, struct mp_module *module, Dwarf_Die *die)
{
    Dwarf_Die type;
    return follow(die, DW_AT_type, &type) ? mp_types_load(types, module, &type) : NULL;
}

struct mp_dwarf_type *mp_types_argument(struct mp_types *types, struct mp_module *module, Dwarf_Die *die)
{
    Dwarf_Die owner = *die, child;
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        for (int end = dwarf_child(&owner, &child); !end; end = dwarf_siblingof(&child, &child))
            if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
                return mp_types_of_entry(types, module, &child);
        if (!follow(&owner, DW_AT_abstract_origin, &owner) && !follow(&owner, DW_AT_specification, &owner))
            break;
    }
    return NULL;
}

/* False for a static member, a bit field or a virtual base, which have no fixed place. */
static bool offset_of(Dwarf_Die *member, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    *offset = 0;
    if (dwarf_hasattr(member, DW_AT_declaration) || dwarf_hasattr(member, DW_AT_bit_size))
        return false;
    return !dwarf_attr(member, DW_AT_data_member_location, &attribute) ||
           dwarf_formudata(&attribute, offset) == 0;
}

static const char *field_name(struct mp_types *types, const struct mp_dwarf_type *entry, const char *name)
{
    if (!name || entry->type.role == MP_ROLE_WRAPPER)
        return NULL;
    /* The fields of a Rust tuple are __0 and so on. */
    g_autofree char *valid =
        g_utf8_make_valid(g_str_has_prefix(name, "__") && g_ascii_isdigit(name[2]) ? name + 2 : name, -1);
    return g_string_chunk_insert_const(types->text, valid);
}

static void add_fields(struct mp_types *types, struct mp_dwarf_type *entry, Dwarf_Die *scope, int depth)
{
    Dwarf_Die child;
    for (int end = depth == MAX_DEPTH || dwarf_child(scope, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        struct mp_type_field field;
        if (tag == DW_TAG_variant_part || tag == DW_TAG_variant)
            add_fields(types, entry, &child, depth + 1);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || !offset_of(&child, &field.offset))
            continue;
        const char *name = dwarf_diename(&child);
        if (dwarf_hasattr(&child, DW_AT_artificial)) {
            entry->has_vtable |= name && g_str_has_prefix(name, "_vptr");
            continue;
        }
        field.name = field_name(types, entry, name);
        field.type = mp_types_of_entry(types, entry->module, &child);
        if (field.type)
            g_array_append_val(entry->fields, field);
    }
}

static void load_parts(struct mp_types *types, struct mp_dwarf_type *entry)
{
    const char *name = dwarf_diename(&entry->die);
    if (entry->type.form != MP_TYPE_STRUCT) {
        entry->target = mp_types_of_entry(types, entry->module, &entry->die);
        return;
    }
    bool is_library = name && entry->type.role != MP_ROLE_PLAIN;
    if (is_library && is_among(name, " __aligned_membuf __aligned_buffer ")) {
        /* It is declared as bytes. */
        struct mp_type_field field = {.type = mp_types_argument(types, entry->module, &entry->die)};
        if (field.type)
            g_array_append_val(entry->fields, field);
        return;
    }
    if (is_library && is_among(name, " vector Vec VecDeque RawTable "))
        entry->element = mp_types_argument(types, entry->module, &entry->die);
    add_fields(types, entry, &entry->die, 0);
}

const struct mp_dwarf_type *mp_types_open(struct mp_types *types, const struct mp_type *type)
{
    struct mp_dwarf_type *entry = (struct mp_dwarf_type *)type;
    if (!entry->is_open && type->form != MP_TYPE_SCALAR) {
        g_autoptr(GMutexLocker) locker = mp_types_enter(entry->module);
        if (locker)
            load_parts(types, entry);
    }
    entry->is_open = true;
    return entry;
}
