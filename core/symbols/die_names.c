#include "core/symbols/die_names.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

#include "core/symbols/plain_symbols.h"

/* These bound the work on damaged DWARF, which can be cyclic. */
enum { MAX_DEPTH = 32, MAX_NAME_BYTES = 16384 };

/* The tables are keyed by Dwarf_Die.addr. */
struct mp_die_names {
    GStringChunk *text;
    GHashTable *functions;
    GHashTable *children; /* arrays of Dwarf_Die, because libdw cannot go from an entry to its parent */
};

struct writer {
    struct mp_die_names *names;
    GString *text;
    int depth;
};

enum mp_language mp_language_of(Dwarf_Die *unit)
{
    /* Codes that are newer than Debian 12's dwarf.h. */
    enum { CXX17 = 0x2a, CXX20 = 0x2b, FORTRAN18 = 0x2d, ADA2005 = 0x2e, ADA2012 = 0x2f };
    switch (dwarf_srclang(unit)) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case CXX17:
    case CXX20:
        return MP_LANGUAGE_CXX;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case FORTRAN18:
        return MP_LANGUAGE_FORTRAN;
    case DW_LANG_Ada83:
    case DW_LANG_Ada95:
    case ADA2005:
    case ADA2012:
        return MP_LANGUAGE_ADA;
    case DW_LANG_Go:
        return MP_LANGUAGE_GO;
    default:
        return MP_LANGUAGE_OTHER;
    }
}

struct mp_die_names *mp_die_names_new(void)
{
    struct mp_die_names *names = g_new(struct mp_die_names, 1);
    names->text = g_string_chunk_new(4096);
    names->functions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    names->children = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return names;
}

void mp_die_names_free(struct mp_die_names *names)
{
    g_hash_table_unref(names->functions);
    g_hash_table_unref(names->children);
    g_string_chunk_free(names->text);
    g_free(names);
}

static GArray *children_of(struct mp_die_names *names, Dwarf_Die *die)
{
    GArray *children = g_hash_table_lookup(names->children, die->addr);
    if (children)
        return children;
    children = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    Dwarf_Die child;
    for (int end = dwarf_child(die, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_haschildren(&child) > 0)
            g_array_append_val(children, child);
    }
    g_hash_table_insert(names->children, die->addr, children);
    return children;
}

/* Entries lie in the file depth first, so an ancestor is the last child that starts before `die`. */
static bool find_parent(struct mp_die_names *names, Dwarf_Die *die, Dwarf_Die *parent)
{
    if (!dwarf_diecu(die, parent, NULL, NULL))
        return false;
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        GArray *children = children_of(names, parent);
        guint low = 0;
        guint high = children->len;
        while (low < high) {
            guint middle = low + (high - low) / 2;
            if ((char *)g_array_index(children, Dwarf_Die, middle).addr <= (char *)die->addr)
                low = middle + 1;
            else
                high = middle;
        }
        if (low == 0)
            return true;
        Dwarf_Die *before = &g_array_index(children, Dwarf_Die, low - 1);
        Dwarf_Die after;
        if (before->addr == die->addr ||
            (dwarf_siblingof(before, &after) >= 0 && after.addr && (char *)after.addr <= (char *)die->addr))
            return true;
        *parent = *before;
    }
    return false;
}

static bool follow(Dwarf_Die *die, unsigned attribute_name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(die, attribute_name, &attribute), target) != NULL;
}

static Dwarf_Die declaration_of(Dwarf_Die *die)
{
    Dwarf_Die declaration = *die;
    for (int hops = 0; hops < MAX_DEPTH; hops++) {
        Dwarf_Die next;
        if (!follow(&declaration, DW_AT_abstract_origin, &next) &&
            !follow(&declaration, DW_AT_specification, &next) &&
            !follow(&declaration, DW_AT_signature, &next))
            break;
        declaration = next;
    }
    return declaration;
}

static const char *linkage_name(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
}

static const char *base_type_name(const char *name)
{
    static const char *const spellings[][2] = {
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (g_strcmp0(name, spellings[i][0]) == 0)
            return spellings[i][1];
    }
    return name ? name : "?";
}

static bool is_closure(Dwarf_Die *type)
{
    Dwarf_Die member;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        const char *name = dwarf_diename(&member);
        if (name && (g_str_has_prefix(name, "operator()") || strstr(name, "<lambda")))
            return true;
    }
    return false;
}

static void write_qualified(struct writer *writer, Dwarf_Die *die);
static void write_parameters(struct writer *writer, Dwarf_Die *function);
static void write_type_of(struct writer *writer, Dwarf_Die *die);

static void write_type(struct writer *writer, Dwarf_Die *type)
{
    static const char *const suffixes[] = {
        [DW_TAG_pointer_type] = "*",
        [DW_TAG_reference_type] = "&",
        [DW_TAG_const_type] = " const",
        [DW_TAG_rvalue_reference_type] = "&&",
        [DW_TAG_array_type] = " []",
        [DW_TAG_volatile_type] = " volatile",
        [DW_TAG_typedef] = "",
        [DW_TAG_restrict_type] = "",
        [DW_TAG_ptr_to_member_type] = " ::*",
    };
    int tag = dwarf_tag(type);
    Dwarf_Die target;
    bool has_target = follow(type, DW_AT_type, &target);
    if (tag == DW_TAG_base_type) {
        g_string_append(writer->text, base_type_name(dwarf_diename(type)));
    } else if (tag == DW_TAG_pointer_type && dwarf_hasattr(type, DW_AT_name)) {
        g_string_append(writer->text, dwarf_diename(type)); /* Rust's Box<T> or &T */
    } else if (tag == DW_TAG_pointer_type && has_target && dwarf_tag(&target) == DW_TAG_subroutine_type) {
        write_type_of(writer, &target);
        g_string_append(writer->text, " (*)");
        write_parameters(writer, &target);
    } else if (tag > 0 && tag < (int)G_N_ELEMENTS(suffixes) && suffixes[tag] &&
               (tag != DW_TAG_typedef || !has_target || dwarf_tag(&target) != DW_TAG_structure_type ||
                dwarf_diename(&target))) {
        write_type_of(writer, type);
        g_string_append(writer->text, suffixes[tag]);
    } else {
        write_qualified(writer, type);
    }
}

static void write_type_of(struct writer *writer, Dwarf_Die *die)
{
    Dwarf_Die type;
    if (!follow(die, DW_AT_type, &type)) {
        g_string_append(writer->text, "void");
    } else if (writer->depth < MAX_DEPTH && writer->text->len < MAX_NAME_BYTES) {
        writer->depth++;
        write_type(writer, &type);
        writer->depth--;
    }
}

static bool points_to_const(Dwarf_Die *parameter)
{
    Dwarf_Die type;
    return follow(parameter, DW_AT_type, &type) && dwarf_peel_type(&type, &type) == 0 &&
           follow(&type, DW_AT_type, &type) && dwarf_tag(&type) == DW_TAG_const_type;
}

static void write_parameter(struct writer *writer, Dwarf_Die *parameter)
{
    GString *text = writer->text;
    if (text->str[text->len - 1] != '(')
        g_string_append(text, ", ");
    if (dwarf_tag(parameter) == DW_TAG_unspecified_parameters)
        g_string_append(text, "...");
    else
        write_type_of(writer, parameter);
    /* A parameter's own const is no part of the signature. */
    if (g_str_has_suffix(text->str, " const"))
        g_string_truncate(text, text->len - strlen(" const"));
}

static void write_parameters(struct writer *writer, Dwarf_Die *function)
{
    bool const_method = false;
    Dwarf_Die child;
    g_string_append_c(writer->text, '(');
    for (int end = dwarf_child(function, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter && dwarf_hasattr(&child, DW_AT_artificial)) {
            const_method |= points_to_const(&child);
        } else if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters) {
            write_parameter(writer, &child);
        } else if (tag == DW_TAG_GNU_formal_parameter_pack) {
            Dwarf_Die packed;
            for (int last = dwarf_child(&child, &packed); !last; last = dwarf_siblingof(&packed, &packed))
                write_parameter(writer, &packed);
        }
    }
    g_string_append(writer->text, const_method ? ") const" : ")");
}

static void write_function(struct writer *writer, Dwarf_Die *die)
{
    const char *symbol = linkage_name(die);
    if (symbol) {
        g_autofree char *name = mp_name_from_symbol(symbol);
        g_string_append(writer->text, name);
        return;
    }
    Dwarf_Die declaration = declaration_of(die);
    size_t start = writer->text->len;
    write_qualified(writer, &declaration);
    /* An external function with no mangled name is main or extern "C", unless a member or a template. */
    if (!dwarf_hasattr(&declaration, DW_AT_external) || strpbrk(writer->text->str + start, ":<"))
        write_parameters(writer, &declaration);
}

static void write_scope_of(struct writer *writer, Dwarf_Die *die)
{
    Dwarf_Die scope;
    if (writer->depth >= MAX_DEPTH || !find_parent(writer->names, die, &scope))
        return;
    writer->depth++;
    switch (dwarf_tag(&scope)) {
    case DW_TAG_lexical_block:
        write_scope_of(writer, &scope);
        break;
    case DW_TAG_subprogram:
        write_function(writer, &scope);
        g_string_append(writer->text, "::");
        break;
    case DW_TAG_namespace:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        write_qualified(writer, &scope);
        g_string_append(writer->text, "::");
        break;
    default:
        break;
    }
    writer->depth--;
}

static void write_qualified(struct writer *writer, Dwarf_Die *die)
{
    Dwarf_Die declaration = declaration_of(die);
    write_scope_of(writer, &declaration);
    const char *name = dwarf_diename(&declaration);
    if (!name && dwarf_tag(die) == DW_TAG_namespace)
        name = "(anonymous namespace)";
    else if (!name)
        name = is_closure(die) ? "{lambda}" : "{unnamed type}";
    g_string_append(writer->text, name);
}

/* module::procedure::internal_procedure */
static char *fortran_name(struct mp_die_names *names, Dwarf_Die *die, int depth)
{
    const char *symbol = linkage_name(die), *name = dwarf_diename(die);
    char *from_symbol = mp_fortran_module_name(symbol ? symbol : name ? name : "");
    if (from_symbol)
        return from_symbol;
    Dwarf_Die declaration = declaration_of(die), scope;
    if (depth == MAX_DEPTH || !find_parent(names, &declaration, &scope) ||
        (dwarf_tag(&scope) != DW_TAG_module && dwarf_tag(&scope) != DW_TAG_subprogram))
        return g_strdup(name);
    g_autofree char *outer = fortran_name(names, &scope, depth + 1);
    return outer && name ? g_strconcat(outer, "::", name, NULL) : g_strdup(name);
}

static char *make_name(struct mp_die_names *names, Dwarf_Die *die, enum mp_language language)
{
    const char *symbol = linkage_name(die);
    const char *name = dwarf_diename(die);
    /* In C a linkage name is an alias, such as glibc's __GI_strdup. */
    if (symbol && (!name || g_str_has_prefix(symbol, "_Z") || mp_name_is_rust_symbol(symbol)))
        return mp_name_from_symbol(symbol);
    if (!name)
        return NULL;
    if (language == MP_LANGUAGE_FORTRAN)
        return fortran_name(names, die, 0);
    char *ada = language == MP_LANGUAGE_ADA ? mp_ada_name(name) : NULL;
    if (ada)
        return ada;
    if (language != MP_LANGUAGE_CXX || symbol)
        return g_utf8_make_valid(name, -1);
    g_autoptr(GString) text = g_string_new(NULL);
    write_function(&(struct writer){.names = names, .text = text}, die);
    return g_utf8_make_valid(text->str, -1);
}

struct mp_function_name mp_die_names_function(struct mp_die_names *names, Dwarf_Die *die,
                                              enum mp_language language)
{
    Dwarf_Die origin;
    if (dwarf_tag(die) != DW_TAG_inlined_subroutine || !follow(die, DW_AT_abstract_origin, &origin))
        origin = *die;
    struct mp_function_name *name = g_hash_table_lookup(names->functions, origin.addr);
    if (!name) {
        name = g_new0(struct mp_function_name, 1);
        g_autofree char *function = make_name(names, &origin, language);
        if (function)
            *name = mp_function_name_keep(names->text, function, linkage_name(&origin));
        g_hash_table_insert(names->functions, origin.addr, name);
    }
    return *name;
}

char *mp_die_names_type(struct mp_die_names *names, Dwarf_Die *type)
{
    g_autoptr(GString) text = g_string_new(NULL);
    write_type(&(struct writer){.names = names, .text = text}, type);
    return g_utf8_make_valid(text->str, -1);
}
