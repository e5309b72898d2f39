#include <string.h>

#include "query/cli/command.h"
#include "query/cli/describe/describe.h"

extern const char mp_manual_1[];

/* Appends text that roff shows as it is, and a newline. */
static void append_line(GString *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && *at == '.')
            g_string_append(out, "\\&");
        if (*at == '\\' || *at == '-' || *at == '\'')
            g_string_append(out, *at == '\\' ? "\\e" : *at == '-' ? "\\-" : "\\(aq");
        else if (*at == '\n' && at > text && at[-1] == '\n')
            g_string_append(out, ".sp\n");
        else
            g_string_append_c(out, *at);
    }
    g_string_append_c(out, '\n');
}

static void append_option(GString *out, const GOptionEntry *option)
{
    g_autoptr(GString) form = g_string_new(NULL);
    if (option->short_name)
        g_string_append_printf(form, "-%c, ", option->short_name);
    g_string_append_printf(form, "--%s%s%s", option->long_name, option->arg_description ? " " : "",
                           option->arg_description ? option->arg_description : "");
    append_line(g_string_append(out, ".TP\n.B "), form->str);
    append_line(out, option->description);
}

static void append_command(GString *out, const struct mp_command *command, GHashTable *shared)
{
    g_autofree char *usage = g_strdup_printf("memprof %s %s", command->name, command->operands);
    g_autofree char *summary = g_strconcat(command->summary, ".", NULL);
    append_line(g_string_append(out, ".SS "), usage);
    append_line(out, summary);
    if (command->description)
        append_line(out, command->description);

    g_autoptr(GArray) options = mp_command_options(command);
    g_autoptr(GString) also = g_string_new(NULL);
    const GOptionEntry *own = command->options;
    for (const GOptionEntry *option = (const GOptionEntry *)options->data; option->long_name; option++) {
        /* Some of these mean something else to the commands that read a capture. */
        if (command->traits & MP_RECORDS) {
            append_option(out, option);
            continue;
        }
        if (own && own->long_name) {
            append_option(out, own++);
            continue;
        }
        g_string_append_printf(also, "%s--%s", also->len > 0 ? ", " : "Shared options: ", option->long_name);
        g_hash_table_insert(shared, (void *)option->long_name, g_memdup2(option, sizeof *option));
    }
    if (also->len > 0)
        append_line(g_string_append(out, ".PP\n"), also->str);
    append_line(g_string_append(out, ".PP\n.RS\n.EX\n"), command->example);
    g_string_append(out, ".EE\n.RE\n");
}

void mp_describe_for_man(GString *out)
{
    g_autoptr(GHashTable) shared = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GString) sections = g_string_new(".SH COMMANDS\n");
    for (const struct mp_command *const *command = mp_commands; *command; command++)
        append_command(sections, *command, shared);
    g_string_append(sections, ".SH SHARED OPTIONS\n");
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(shared), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        append_option(sections, g_hash_table_lookup(shared, name->data));
    g_string_append(out, mp_manual_1);
    g_string_replace(out, "@VERSION@", MEMPROF_VERSION, 1);
    g_string_replace(out, "@COMMANDS@\n", sections->str, 1);
}
