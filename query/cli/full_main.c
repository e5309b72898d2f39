/* lib/memprof/full: every command, and the help. main.c starts it. */
#include <string.h>

#include "query/cli/command.h"
#include "query/cli/install.h"

const char mp_prefix_from_program[] = "../..";

const struct mp_command *const mp_commands[] = {MP_COMMANDS(MP_COMMAND_ADDRESS, MP_COMMAND_ADDRESS) NULL};

static void print_usage(FILE *out)
{
    fputs(
        "Usage: memprof COMMAND [OPTION...] ARGUMENT...\n\n"
        "Records every allocation of a native program in a SQLite file, and answers questions about it.\n\n",
        out);
    for (const struct mp_command *const *command = mp_commands; *command; command++)
        fprintf(out, "  %-11s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExample:\n  memprof run -o app.db -- ./app\n  memprof report app.db\n\n"
          "memprof COMMAND --help shows a command's options, and --version the version.\n",
          out);
}

static const struct mp_command *find_command(const char *name)
{
    const struct mp_command *const *command = mp_commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return MP_STATUS_ERROR;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("memprof " MEMPROF_VERSION);
        return MP_STATUS_OK;
    }
    bool wants_help = g_strv_contains(MP_COLUMNS("help", "--help", "-h"), argv[1]);
    if (wants_help && argc == 2) {
        print_usage(stdout);
        return MP_STATUS_OK;
    }
    char *help_argv[] = {argv[2], "--help", NULL};
    char **words = wants_help ? help_argv : argv + 1;

    /* Options may stand before the command too. */
    char **name = words;
    while (words[0][0] == '-' && name[1] && !find_command(*name))
        name++;
    const struct mp_command *command = find_command(*name);
    if (!command) {
        mp_notice("unknown command '%s' (see memprof --help)", words[0]);
        return MP_STATUS_ERROR;
    }
    memmove(words + 1, words, (size_t)(name - words) * sizeof *words);
    return mp_command_execute(command, words);
}
