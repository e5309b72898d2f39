#include "query/cli/command.h"
#include "query/cli/describe/describe.h"

static enum mp_status run_generate(const struct mp_invocation *call, GError **error)
{
    const char *what = call->operands[0];
    g_autoptr(GString) text = g_string_new(NULL);
    if (g_ascii_strcasecmp(what, "man") == 0)
        mp_describe_for_man(text);
    else if (g_ascii_strcasecmp(what, "bash") == 0)
        mp_describe_for_bash(text);
    else if (g_ascii_strcasecmp(what, "zsh") == 0)
        mp_describe_for_zsh(text);
    else
        mp_fail(error, "cannot generate '%s': choose man, bash or zsh", what);
    fputs(text->str, stdout);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_generate = {
    .name = "generate",
    .operands = "man|bash|zsh",
    .summary = "Print the manual page, or completion for a shell",
    .description = "An install has all three under share/.",
    .example = "source <(memprof generate bash)\nmemprof generate man | man -l -",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_generate,
};
