#include <errno.h>
#include <unistd.h>

#include "query/cli/command.h"
#include "query/cli/install.h"
#include "query/monitor/following.h"
#include "query/push/pusher.h"

enum { MOST_POOLS = 1000 };

static struct {
    char *url, *every, *credentials_file, *ca_file, *spool, *max_spool;
    char **labels;
    int top;
    gboolean command_lines, plain_password;
} typed = {.top = 1000};

#define TEXT G_OPTION_ARG_FILENAME
static const GOptionEntry options[] = {
    {"to", 0, 0, TEXT, &typed.url, "ClickHouse's HTTP interface", "URL"},
    {"every", 0, 0, TEXT, &typed.every, "Go on at this interval until interrupted", "TIME"},
    {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.labels,
     "Add this to every row; repeatable. The key host replaces the host's name", "KEY=VALUE"},
    {"top", 0, 0, G_OPTION_ARG_INT, &typed.top,
     "Send the N largest sites, leaks and holders (default 1000); 0 sends all", "N"},
    {"command-lines", 0, 0, G_OPTION_ARG_NONE, &typed.command_lines, "Send the program's command line too",
     NULL},
    {"credentials-file", 0, 0, TEXT, &typed.credentials_file, "Read USER:PASSWORD from this file", "FILE"},
    {"ca-file", 0, 0, TEXT, &typed.ca_file, "Trust the certificates in this file", "FILE"},
    {"plain-password", 0, 0, G_OPTION_ARG_NONE, &typed.plain_password,
     "Send the password to another machine even without TLS", NULL},
    {"spool", 0, 0, TEXT, &typed.spool, "Keep what is not yet sent under this folder", "DIR"},
    {"max-spool", 0, 0, TEXT, &typed.max_spool, "Take no readings while this much waits (default 1G)",
     "SIZE"},
    {0},
};

static bool read_labels(struct mp_push *push, GError **error)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **label = typed.labels; label && *label; label++) {
        char *value = strchr(*label, '=');
        if (!value || value == *label)
            return mp_fail(error, "--label takes KEY=VALUE, not '%s'", *label);
        *value++ = '\0';
        if (!g_hash_table_add(keys, *label))
            return mp_fail(error, "the label %s is given twice", *label);
        if (g_str_equal(*label, "host")) {
            push->host = value;
            continue;
        }
        json_array_append_new(push->label_keys, mp_reading_text(*label));
        json_array_append_new(push->label_values, mp_reading_text(value));
    }
    return true;
}

static bool read_options(struct mp_push *push, int64_t *interval_ns, GError **error)
{
    if (!typed.url)
        return mp_fail(error, "name the server with --to URL");
    if (typed.top < 0)
        return mp_fail(error, "--top cannot be negative");
    if (!read_labels(push, error) ||
        !mp_parse_bytes(typed.max_spool ? typed.max_spool : "1G", &push->most_spool_bytes, error) ||
        (typed.every && !mp_parse_duration(typed.every, interval_ns, error)))
        return false;
    if (push->most_spool_bytes == 0 || (typed.every && *interval_ns == 0))
        return mp_fail(error, "--every and --max-spool must be more than 0");
    /* A run has one reading a second at most. */
    *interval_ns = MAX(*interval_ns, 1000000000);
    if (typed.every)
        return mp_captures_check(push->patterns, error);
    for (const char *const *pattern = push->patterns; *pattern; pattern++) {
        g_autoptr(GArray) found = mp_captures_find(MP_ONE_NAME(*pattern));
        if (found->len == 0 && !g_file_test(*pattern, G_FILE_TEST_IS_REGULAR))
            return mp_fail(error, "no capture matches %s", *pattern);
    }
    return true;
}

/* Each server has a folder of its own, so that what was meant for one never reaches another. */
static char *make_spool(const struct mp_clickhouse *server, GError **error)
{
    const char *of_service = g_getenv("STATE_DIRECTORY"); /* systemd's, which may be a list */
    g_autofree char *state = of_service ? g_strndup(of_service, strcspn(of_service, ":"))
                                        : g_build_filename(g_get_user_state_dir(), "memprof", NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, mp_clickhouse_name(server), -1);
    g_autofree char *spool = g_strdup_printf("%s/push-%.16s", typed.spool ? typed.spool : state, hash);
    if (g_mkdir_with_parents(spool, 0700) == 0 && access(spool, W_OK) == 0)
        return g_steal_pointer(&spool);
    mp_fail(error, "cannot make the spool %s: %s; choose a folder with --spool", spool, g_strerror(errno));
    return NULL;
}

static void push_to_server(struct mp_push *push, int64_t interval_ns, GError **error)
{
    g_autofree char *spool = make_spool(push->server, error);
    push->spool = spool;
    signal(SIGPIPE, SIG_IGN);
    if (spool && typed.every) {
        sigset_t endings = mp_command_block_endings();
        mp_push_every(push, interval_ns, &endings, error);
    } else if (spool) {
        mp_push_once(push, error);
    }
    push->spool = NULL;
}

static enum mp_status run_push(const struct mp_invocation *call, GError **error)
{
    json_auto_t *keys = json_array();
    json_auto_t *values = json_array();
    struct mp_push push = {
        .patterns = (const char *const *)call->operands,
        .reading = {.most_pools = typed.top > 0 ? MAX(typed.top, MOST_POOLS) : INT64_MAX,
                    .most_rows = typed.top > 0 ? typed.top : INT64_MAX,
                    .has_holders = true,
                    .has_command = typed.command_lines},
        .host = g_get_host_name(),
        .label_keys = keys,
        .label_values = values,
    };
    int64_t interval_ns = 0;
    g_autofree char *client = read_options(&push, &interval_ns, error)
                                  ? mp_installed_file("lib/memprof/http_client.so", error)
                                  : NULL;
    struct mp_clickhouse_options chosen = {typed.url, client, typed.credentials_file, typed.ca_file,
                                           typed.plain_password};
    push.server = client ? mp_clickhouse_new(&chosen, error) : NULL;
    if (!push.server)
        return MP_STATUS_ERROR;
    push_to_server(&push, interval_ns, error);
    mp_clickhouse_free(push.server);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_push = {
    .name = "push",
    .operands = "FILE...",
    .summary = "Send pools, sites, leaks, holders and RSS to ClickHouse",
    .description =
        "Fills the database memprof, and makes it if it is missing. Pushing twice counts once, and what\n"
        "cannot be sent waits on disk. Without --credentials-file, CLICKHOUSE_USER and\n"
        "CLICKHOUSE_PASSWORD apply. Quote a FILE with wildcards to follow captures as they come and go.",
    .example =
        "memprof push app.db --to http://localhost:8123\n"
        "memprof push '/var/lib/memprof/*.db' --to https://clickhouse:8443 --every 1m --label release=4.2",
    .options = options,
    .min_operands = 1,
    .max_operands = UINT_MAX,
    .run = run_push,
};
