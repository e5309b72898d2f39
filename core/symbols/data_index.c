#include "core/symbols/data_index.h"

#include <dwarf.h>
#include <string.h>

#include "core/symbols/die_names.h"
#include "core/symbols/type_names.h"

enum { MAX_NESTING = 64 };

struct mp_data_index {
    struct mp_debug_info *info;
    GHashTable *variables[2]; /* by address; the second has the thread-local ones */
    /* Whole names take long to write, so that waits until a type's last word is asked for. */
    GHashTable *unnamed; /* arrays of Dwarf_Die, by the hash of that word */
    GHashTable *named;
    GHashTable *seen; /* hashes of scope and name; most types are in many units */
};

static uint64_t hash_text(uint64_t hash, const char *text, size_t length)
{
    while (length--)
        hash = (hash ^ (guchar)*text++) * UINT64_C(0x100000001b3);
    return hash + 1;
}

/* Of "Node" in "List<int>::Node<char>". */
static void *word_key(const char *name)
{
    const char *word = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (*at == ':' && depth == 0)
            word = at + 1;
    }
    return GSIZE_TO_POINTER(hash_text(0, word, strcspn(word, "<")));
}

static bool operand_of(Dwarf_Attribute *location, const Dwarf_Op *operation, Dwarf_Addr *value)
{
    Dwarf_Attribute indirect;
    *value = operation->number;
    if (operation->atom == DW_OP_addr || operation->atom == DW_OP_const4u || operation->atom == DW_OP_const8u)
        return true;
    return dwarf_getlocation_attr(location, operation, &indirect) == 0 &&
           (dwarf_formaddr(&indirect, value) == 0 || dwarf_formudata(&indirect, value) == 0);
}

/* `operations` give the place of the variable, or of one piece of it. */
static void add_place(struct mp_data_index *index, Dwarf_Attribute *location, const Dwarf_Op *operations,
                      size_t count, struct mp_indexed_variable variable)
{
    Dwarf_Addr address;
    if (count < 1 || count > 2 || !operand_of(location, operations, &address))
        return;
    unsigned last = operations[count - 1].atom;
    bool is_thread_local = last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address;
    if (count == 2 && last == DW_OP_plus_uconst)
        address += operations[1].number;
    else if (count == 2 && !is_thread_local)
        return;
    g_hash_table_insert(index->variables[is_thread_local], GSIZE_TO_POINTER(address),
                        g_memdup2(&variable, sizeof variable));
}

static void add_variable(struct mp_data_index *index, Dwarf_Die *die)
{
    static const unsigned char first_operations[] = {
        DW_OP_addr,    DW_OP_addrx,  DW_OP_GNU_addr_index,  DW_OP_const4u,
        DW_OP_const8u, DW_OP_constx, DW_OP_GNU_const_index, DW_OP_piece};
    Dwarf_Attribute location;
    Dwarf_Block block;
    Dwarf_Op *operations;
    size_t count, first = 0;
    /* libdw keeps every expression that it decodes, so those of locals are left alone. */
    if (dwarf_formblock(dwarf_attr(die, DW_AT_location, &location), &block) != 0 || !block.length ||
        !memchr(first_operations, block.data[0], sizeof first_operations) ||
        dwarf_getlocation(&location, &operations, &count) != 0)
        return;
    struct mp_indexed_variable variable = {.die = *die};
    for (size_t i = 0; i < count; i++) {
        if (operations[i].atom != DW_OP_piece)
            continue;
        variable.is_piece = true;
        add_place(index, &location, operations + first, i - first, variable);
        variable.offset += operations[i].number;
        first = i + 1;
    }
    if (first < count)
        add_place(index, &location, operations + first, count - first, variable);
}

static void add_definition(struct mp_data_index *index, Dwarf_Die *die, const char *name)
{
    GArray *dies = g_hash_table_lookup(index->unnamed, word_key(name));
    if (!dies) {
        dies = g_array_new(false, false, sizeof *die);
        g_hash_table_insert(index->unnamed, word_key(name), dies);
    }
    g_array_append_val(dies, *die);
}

static void search(struct mp_data_index *index, Dwarf_Die *scope, uint64_t scope_hash, int nesting)
{
    Dwarf_Die die;
    for (int end = nesting == MAX_NESTING || dwarf_child(scope, &die); !end;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        bool is_type = tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
        if (tag == DW_TAG_variable) {
            add_variable(index, &die);
        } else if (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_module) {
            if (!dwarf_hasattr(&die, DW_AT_declaration))
                search(index, &die, (uintptr_t)die.addr, nesting + 1);
        } else if (tag == DW_TAG_namespace || (is_type && !dwarf_hasattr(&die, DW_AT_declaration))) {
            const char *name = dwarf_diename(&die);
            uint64_t hash = name ? hash_text(scope_hash, name, strlen(name)) : scope_hash;
            if (is_type && (!name || !g_hash_table_add(index->seen, GSIZE_TO_POINTER(hash))))
                continue;
            if (is_type)
                add_definition(index, &die, name);
            search(index, &die, hash, nesting + 1);
        }
    }
}

struct mp_data_index *mp_data_index_new(struct mp_debug_info *info)
{
    struct mp_data_index *index = g_new(struct mp_data_index, 1);
    *index = (struct mp_data_index){
        .info = info,
        .variables = {g_hash_table_new_full(NULL, NULL, NULL, g_free),
                      g_hash_table_new_full(NULL, NULL, NULL, g_free)},
        .unnamed = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .named = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .seen = g_hash_table_new(NULL, NULL),
    };
    g_autoptr(GArray) units = mp_debug_info_units(info);
    for (guint i = 0; i < units->len; i++)
        search(index, &g_array_index(units, Dwarf_Die, i), 0, 0);
    g_clear_pointer(&index->seen, g_hash_table_unref);
    return index;
}

void mp_data_index_free(struct mp_data_index *index)
{
    g_hash_table_unref(index->variables[0]);
    g_hash_table_unref(index->variables[1]);
    g_hash_table_unref(index->unnamed);
    g_hash_table_unref(index->named);
    g_free(index);
}

struct mp_indexed_variable *mp_data_index_variable(const struct mp_data_index *index, uint64_t address,
                                                   bool is_thread_local)
{
    return g_hash_table_lookup(index->variables[is_thread_local], GSIZE_TO_POINTER(address));
}

Dwarf_Die *mp_data_index_definition(struct mp_data_index *index, const char *name)
{
    void *key = word_key(g_str_equal(name, "std::string") ? "basic_string" : name);
    const GArray *dies = g_hash_table_lookup(index->unnamed, key);
    for (guint i = 0; dies && i < dies->len; i++) {
        Dwarf_Die *die = &g_array_index(dies, Dwarf_Die, i);
        g_autofree char *whole = mp_die_names_type(mp_debug_info_names(index->info), die);
        g_hash_table_insert(index->named, mp_type_name_simplify(whole), g_memdup2(die, sizeof *die));
    }
    g_hash_table_remove(index->unnamed, key);
    return g_hash_table_lookup(index->named, name);
}
