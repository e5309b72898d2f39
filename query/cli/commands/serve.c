#include <signal.h>

#include "query/cli/command.h"
#include "query/monitor/endpoint.h"
#include "query/monitor/following.h"

static struct {
    int port, top, ended;
    char *address, *token_file;
    gboolean no_token;
} typed = {.top = 20, .ended = 5};

static const GOptionEntry options[] = {
    {"port", 0, 0, G_OPTION_ARG_INT, &typed.port, "Listen on this port, not on any that is free", "N"},
    {"listen", 0, 0, G_OPTION_ARG_FILENAME, &typed.address, "Listen on this address (default 127.0.0.1)",
     "ADDRESS"},
    {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &typed.token_file, "Require the bearer token in this file",
     "FILE"},
    {"no-token", 0, 0, G_OPTION_ARG_NONE, &typed.no_token, "Answer every user of this machine", NULL},
    {"top", 0, 0, G_OPTION_ARG_INT, &typed.top, "Give this many sites of a capture metrics (default 20)",
     "N"},
    {"ended", 0, 0, G_OPTION_ARG_INT, &typed.ended,
     "Of the ended captures that wildcards match, keep the metrics of the last N (default 5)", "N"},
    {0},
};

static char *read_token(GError **error)
{
    g_autofree char *token = NULL;
    if (!g_file_get_contents(typed.token_file, &token, NULL, error))
        return NULL;
    if (g_regex_match_simple("^[!-~]+\\z", g_strstrip(token), G_REGEX_RAW, 0))
        return g_steal_pointer(&token);
    mp_fail(error, "%s must hold a token: one word of ASCII characters", typed.token_file);
    return NULL;
}

static bool check_options(GError **error)
{
    if (typed.port < 0 || typed.port > UINT16_MAX)
        return mp_fail(error, "--port must be from 0 to %d", UINT16_MAX);
    if (typed.top < 0 || typed.ended < 0)
        return mp_fail(error, "--top and --ended cannot be negative");
    if (!typed.token_file == !typed.no_token)
        return mp_fail(error,
                       "give either --token-file FILE, or --no-token to answer every user of this machine");
    return true;
}

static enum mp_status run_serve(const struct mp_invocation *call, GError **error)
{
    g_autofree char *token = check_options(error) && typed.token_file ? read_token(error) : NULL;
    struct mp_endpoint_options chosen = {
        .patterns = (const char *const *)call->operands,
        .address = typed.address && !g_str_equal(typed.address, "localhost") ? typed.address : "127.0.0.1",
        .port = (uint16_t)typed.port,
        .token = token,
        .most_sites = typed.top,
        .most_ended = typed.ended,
    };
    if (!mp_captures_check(chosen.patterns, error))
        return MP_STATUS_ERROR;

    sigset_t endings = mp_command_block_endings();
    struct mp_endpoint *endpoint = mp_endpoint_start(&chosen, error);
    if (!endpoint)
        return MP_STATUS_ERROR;
    g_autofree char *url = mp_endpoint_url(endpoint);
    puts(url);
    fflush(stdout);
    int ending;
    sigwait(&endings, &ending);
    mp_endpoint_stop(endpoint);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_serve = {
    .name = "serve",
    .operands = "FILE...",
    .summary = "Serve captures to Prometheus and pprof",
    .description = "Prints its URL, and serves /metrics, /debug/pprof/heap and /debug/pprof/allocs until\n"
                   "interrupted. Quote a FILE with wildcards to follow captures as they come and go.",
    .example = "memprof serve app.db --no-token\n"
               "memprof serve '/var/lib/memprof/*.db' --port 9464 --token-file /etc/memprof/token",
    .options = options,
    .min_operands = 1,
    .max_operands = UINT_MAX,
    .run = run_serve,
};
