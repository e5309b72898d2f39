#include "core/symbols/plain_symbols.h"

#include <glib.h>
#include <string.h>

static const char lower_case_name[] = "abcdefghijklmnopqrstuvwxyz0123456789_";

/* Flang writes _QM, then the names of module, submodules, hosts and procedure with S, F or P between. */
static char *flang_name(const char *names)
{
    g_auto(GStrv) parts = g_strsplit_set(names, "SFP", -1);
    return strchr(names, 'P') ? g_strjoinv("::", parts) : NULL;
}

char *mp_fortran_module_name(const char *symbol)
{
    static const char separator[] = "_MOD_";
    if (g_str_has_prefix(symbol, "_QM"))
        return flang_name(symbol + strlen("_QM"));
    if (!g_str_has_prefix(symbol, "__") || !g_ascii_islower(symbol[2]))
        return NULL;
    const char *module = symbol + 2, *end = strstr(module, separator);
    return end ? g_strdup_printf("%.*s::%s", (int)(end - module), module, end + strlen(separator)) : NULL;
}

char *mp_fortran_external_name(const char *symbol)
{
    size_t length = strspn(symbol, lower_case_name);
    return g_ascii_islower(symbol[0]) && !symbol[length] && symbol[length - 1] == '_'
               ? g_strndup(symbol, length - 1)
               : NULL;
}

static const char *ada_spelling(const char *word, size_t length)
{
    static const char *const spellings[][2] = {
        {"Oabs", ".\"abs\""},    {"Oand", ".\"and\""},  {"Omod", ".\"mod\""},    {"Onot", ".\"not\""},
        {"Oor", ".\"or\""},      {"Orem", ".\"rem\""},  {"Oxor", ".\"xor\""},    {"Oeq", ".\"=\""},
        {"One", ".\"/=\""},      {"Olt", ".\"<\""},     {"Ole", ".\"<=\""},      {"Ogt", ".\">\""},
        {"Oge", ".\">=\""},      {"Oadd", ".\"+\""},    {"Osubtract", ".\"-\""}, {"Oconcat", ".\"&\""},
        {"Omultiply", ".\"*\""}, {"Odivide", ".\"/\""}, {"Oexpon", ".\"**\""},   {"_elabb", "'Elab_Body"},
        {"_elabs", "'Elab_Spec"}};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (strlen(spellings[i][0]) == length && strncmp(word, spellings[i][0], length) == 0)
            return spellings[i][1];
    }
    return NULL;
}

/*
 * GNAT joins lower-case names with two underscores. Capitals after a name say what kind of body it is, and
 * parts that start with a capital or a digit are unnamed scopes and the numbers of overloads.
 */
char *mp_ada_name(const char *symbol)
{
    bool is_main = g_str_has_prefix(symbol, "_ada_");
    symbol += is_main ? strlen("_ada_") : 0;
    if (!g_ascii_islower(symbol[0]) || (!is_main && !strstr(symbol, "__")) || g_str_has_suffix(symbol, "__"))
        return NULL;
    GString *name = g_string_new(NULL);
    g_auto(GStrv) parts = g_strsplit(symbol, "__", -1);
    for (char **part = parts; *part; part++) {
        size_t length = **part ? 1 + strspn(*part + 1, lower_case_name) : 0;
        const char *spelling = ada_spelling(*part, length);
        if (spelling)
            g_string_append(name, spelling);
        else if (g_ascii_islower(**part) || **part == '_')
            g_string_append_printf(name, "%s%.*s", name->len ? "." : "", (int)length, *part);
    }
    return g_string_free(name, FALSE);
}

bool mp_is_surely_ada(const char *symbol)
{
    return g_str_has_prefix(symbol, "_ada_") || g_str_has_prefix(symbol, "ada__") ||
           g_str_has_prefix(symbol, "system__");
}
