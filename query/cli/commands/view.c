#include <signal.h>

#include "query/annotate/files.h"
#include "query/cli/command.h"
#include "query/server/http.h"

static int port;
static gboolean no_open;
static char *time_limit;
static char **path_maps;

static const GOptionEntry options[] = {
    {"port", 0, 0, G_OPTION_ARG_INT, &port, "Listen on this port, not on any that is free", "N"},
    {"no-open", 0, 0, G_OPTION_ARG_NONE, &no_open, "Only print the address; start no browser", NULL},
    {"time-limit", 0, 0, G_OPTION_ARG_FILENAME, &time_limit, "Stop a query after this long (default 60s)",
     "TIME"},
    {"map", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &path_maps, "Look for files of folder OLD in NEW", "OLD=NEW"},
    {0},
};

static void unblock_signals(gpointer signals)
{
    sigprocmask(SIG_UNBLOCK, signals, NULL);
}

/* Without a display, xdg-open would start a text browser in this terminal. */
static void open_browser(const struct mp_server *server, sigset_t *blocked)
{
    if (!g_getenv("DISPLAY") && !g_getenv("WAYLAND_DISPLAY") && !g_getenv("BROWSER"))
        return;
    g_autofree char *url = mp_server_launch_url(server);
    g_autoptr(GError) error = NULL;
    char *argv[] = {"xdg-open", url, NULL};
    if (!g_spawn_async(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, unblock_signals,
                       blocked, NULL, &error))
        mp_notice("cannot start a browser, so open the address yourself: %s", error->message);
}

static bool read_options(struct mp_server_options *chosen, GError **error)
{
    int64_t limit_ns;
    if (port < 0 || port > UINT16_MAX)
        return mp_fail(error, "--port must be from 0 to %d", UINT16_MAX);
    if (!mp_parse_duration(time_limit ? time_limit : "60s", &limit_ns, error))
        return false;
    chosen->port = (uint16_t)port;
    chosen->time_limit_ms = limit_ns / 1000000 + (limit_ns % 1000000 > 0);
    chosen->path_maps = (const char *const *)path_maps;
    return mp_path_maps_check(chosen->path_maps, error);
}

static enum mp_status run_view(const struct mp_invocation *call, GError **error)
{
    struct mp_server_options chosen = {.capture_path = call->operands[0]};
    if (read_options(&chosen, error))
        mp_capture_close(mp_capture_open(chosen.capture_path, error));
    if (*error)
        return MP_STATUS_ERROR;

    sigset_t endings = mp_command_block_endings();
    struct mp_server *server = mp_server_start(&chosen, error);
    if (!server)
        return MP_STATUS_ERROR;
    g_autofree char *url = mp_server_url(server);
    puts(url);
    fflush(stdout);
    if (mp_is_terminal(stderr))
        mp_notice("serving %s until Ctrl-C", chosen.capture_path);
    if (!no_open)
        open_browser(server, &endings);
    int ending;
    sigwait(&endings, &ending);
    mp_server_stop(server);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_view = {
    .name = "view",
    .operands = "FILE",
    .summary = "Explore a capture in the browser, also while it is recorded",
    .description = "Prints the page's address and serves it until interrupted. It listens on this machine\n"
                   "only, and the address holds a secret: whoever has it can read the capture.",
    .example = "memprof view app.db\n"
               "memprof view app.db --port 8080 --no-open",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_view,
};
