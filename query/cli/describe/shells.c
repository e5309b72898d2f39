#include <string.h>

#include "query/analysis/totals.h"
#include "query/cli/command.h"
#include "query/cli/describe/describe.h"

extern const char mp_completion_bash[];

/* What may follow an option: FILE, choices separated by |, or "" for anything else. NULL for a flag. */
static char *argument_kind(const GOptionEntry *option)
{
    const char *argument = option->arg_description;
    if (!argument)
        return NULL;
    if (g_str_equal(argument, "MEASURE")) {
        GString *names = g_string_new(NULL);
        for (int measure = 0; measure <= MP_MEASURE_CPU; measure++)
            g_string_append_printf(names, "%s%s", measure > 0 ? "|" : "", mp_measure_name(measure));
        return g_string_free(names, FALSE);
    }
    bool has_choices = g_regex_match_simple("^[a-z&-]+(\\|[a-z&-]+)+$", argument, 0, 0);
    return g_strdup(has_choices || g_str_equal(argument, "FILE") ? argument : "");
}

static void append_bash_case(GString *cases, const struct mp_command *command)
{
    g_autoptr(GArray) options = mp_command_options(command);
    g_string_append_printf(cases, "    %s) echo '", command->name);
    for (const GOptionEntry *option = (const GOptionEntry *)options->data; option->long_name; option++) {
        g_autofree char *kind = argument_kind(option);
        g_autofree char *ending = kind ? g_strconcat("=", kind, " ", NULL) : g_strdup(" ");
        g_string_append_printf(cases, "--%s%s", option->long_name, ending);
        if (option->short_name)
            g_string_append_printf(cases, "-%c%s", option->short_name, ending);
    }
    g_string_append(cases, "' ;;\n");
}

void mp_describe_for_bash(GString *out)
{
    g_autoptr(GString) names = g_string_new("help");
    g_autoptr(GString) cases = g_string_new(NULL);
    for (const struct mp_command *const *command = mp_commands; *command; command++) {
        g_string_append_printf(names, " %s", (*command)->name);
        append_bash_case(cases, *command);
    }
    g_string_append(out, mp_completion_bash);
    g_string_replace(out, "@COMMANDS@", names->str, 1);
    g_string_replace(out, "    # @OPTIONS@\n", cases->str, 1);
}

/* Appends a continued line with one quoted word, in the middle of which `text` is escaped for _arguments. */
static void append_zsh_word(GString *out, const char *before, const char *text, const char *after)
{
    g_autoptr(GString) word = g_string_new(before);
    for (const char *at = text; *at; at++) {
        if (strchr("[]:\\", *at))
            g_string_append_c(word, '\\');
        g_string_append_c(word, *at);
    }
    g_autofree char *quoted = g_shell_quote(g_string_append(word, after)->str);
    g_string_append_printf(out, " \\\n    %s", quoted);
}

static void append_zsh_option(GString *out, const GOptionEntry *option)
{
    g_autofree char *kind = argument_kind(option);
    g_autoptr(GString) after = g_string_new("]");
    if (kind && g_str_equal(kind, "FILE"))
        g_string_append(after, ":file:_files");
    else if (kind)
        g_string_append_printf(after, *kind ? ":value:(%s)" : ":value: %s", g_strdelimit(kind, "|", ' '));
    g_autofree char *long_form = g_strdup_printf("*--%s%s[", option->long_name, kind ? "=" : "");
    g_autofree char *short_form = g_strdup_printf("*-%c[", option->short_name);
    append_zsh_word(out, long_form, option->description, after->str);
    if (option->short_name)
        append_zsh_word(out, short_form, option->description, after->str);
}

void mp_describe_for_zsh(GString *out)
{
    g_string_append(out, "#compdef memprof\n\nif ((CURRENT == 2)); then\n  _values command");
    for (const struct mp_command *const *command = mp_commands; *command; command++) {
        g_autofree char *name = g_strconcat((*command)->name, "[", NULL);
        append_zsh_word(out, name, (*command)->summary, "]");
    }
    g_string_append(out, "\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const struct mp_command *const *command = mp_commands; *command; command++) {
        g_autoptr(GArray) options = mp_command_options(*command);
        g_string_append_printf(out, "%s) _arguments -S", (*command)->name);
        for (const GOptionEntry *option = (const GOptionEntry *)options->data; option->long_name; option++)
            append_zsh_option(out, option);
        append_zsh_word(out, (*command)->traits & MP_TAKES_PROGRAM ? "*:::program:_normal" : "*:file:_files",
                        "", "");
        g_string_append(out, " ;;\n");
    }
    g_string_append(out, "esac\n");
}
