/*
 * bin/memprof. Loading the web server's and the disassembler's libraries takes longer than most commands do,
 * so this program is linked without them. It hands all but the light commands to lib/memprof/full, which has
 * both.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "query/cli/command.h"
#include "query/cli/install.h"

const char mp_prefix_from_program[] = "..";

#define LEAVE_OUT(name)
static const struct mp_command *const light_commands[] = {MP_COMMANDS(MP_COMMAND_ADDRESS, LEAVE_OUT)};

int main(int argc, char **argv)
{
    /* Only the viewer limits SQLite's memory, and counting it takes a lock for each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(light_commands); i++) {
        if (strcmp(argv[1], light_commands[i]->name) == 0)
            return mp_command_execute(light_commands[i], argv + 1);
    }
    g_autoptr(GError) error = NULL;
    g_autofree char *full = mp_installed_file("lib/memprof/full", &error);
    if (full) {
        execv(full, argv);
        mp_fail(&error, "cannot run %s: %s", full, g_strerror(errno));
    }
    mp_notice("%s", error->message);
    return MP_STATUS_ERROR;
}
