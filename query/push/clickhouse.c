#include "query/push/clickhouse.h"

#include <dlfcn.h>

#include "query/http/http.h"
#include "query/push/gzip.h"
#include "query/push/http_client.h"
#include "query/text/error.h"

enum { MOST_MESSAGE_BYTES = 400 };

extern const char mp_fleet_schema_sql[];

struct mp_clickhouse {
    const struct mp_http_client *client;
    char *url, *name, *user, *password;
    const char *ca_file;
    bool is_loopback, has_tls;
    _Atomic bool cancelled;
};

static bool read_url(struct mp_clickhouse *server, const char *url, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    server->has_tls = uri && g_str_equal(g_uri_get_scheme(uri), "https");
    if (!uri || !(server->has_tls || g_str_equal(g_uri_get_scheme(uri), "http")) || !g_uri_get_host(uri) ||
        !*g_uri_get_host(uri))
        return mp_fail(error, "--to takes a URL such as https://clickhouse:8443");
    const char *query = g_uri_get_query(uri);
    if (g_uri_get_userinfo(uri) || (query && g_regex_match_simple("(^|&)(user|password)=", query, 0, 0)))
        return mp_fail(error, "the URL holds credentials, which every user can read on a command line: "
                              "use --credentials-file, or CLICKHOUSE_USER and CLICKHOUSE_PASSWORD");
    const char *path = g_uri_get_path(uri);
    server->name = g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(uri), NULL, g_uri_get_host(uri),
                              g_uri_get_port(uri), *path ? path : "/", NULL, NULL);
    /* Otherwise the status is sent before the statement has ended, and may hide its failure. */
    server->url = g_strconcat(server->name, "?wait_end_of_query=1", query ? "&" : "", query, NULL);
    server->is_loopback = mp_http_is_loopback(g_uri_get_host(uri));
    return true;
}

static bool read_credentials(struct mp_clickhouse *server, const char *path, GError **error)
{
    if (!path) {
        server->password = g_strdup(g_getenv("CLICKHOUSE_PASSWORD"));
        server->user = g_strdup(g_getenv("CLICKHOUSE_USER"));
        if (server->password && !server->user)
            server->user = g_strdup("default");
        return true;
    }
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    text[strcspn(text, "\r\n")] = '\0';
    const char *colon = strchr(text, ':');
    if (!colon || colon == text)
        return mp_fail(error, "%s must hold one line, USER:PASSWORD", path);
    server->user = g_strndup(text, colon - text);
    server->password = g_strdup(colon + 1);
    return true;
}

static bool set_up(struct mp_clickhouse *server, const struct mp_clickhouse_options *options, GError **error)
{
    if (!read_url(server, options->url, error) || !read_credentials(server, options->credentials_file, error))
        return false;
    if (server->password && *server->password && !server->has_tls && !server->is_loopback &&
        !options->allows_plain_password)
        return mp_fail(error,
                       "the password would cross the network unencrypted: use https, or --plain-password");
    void *module = dlopen(options->client_path, RTLD_LAZY);
    server->client = module ? dlsym(module, MP_HTTP_CLIENT_SYMBOL) : NULL;
    return server->client || mp_fail(error, "memprof push needs libcurl: %s", dlerror());
}

struct mp_clickhouse *mp_clickhouse_new(const struct mp_clickhouse_options *options, GError **error)
{
    struct mp_clickhouse *server = g_new0(struct mp_clickhouse, 1);
    server->ca_file = options->ca_file;
    if (!set_up(server, options, error))
        g_clear_pointer(&server, mp_clickhouse_free);
    return server;
}

void mp_clickhouse_free(struct mp_clickhouse *server)
{
    if (server->client)
        server->client->disconnect();
    g_free(server->url);
    g_free(server->name);
    g_free(server->user);
    g_free(server->password);
    g_free(server);
}

const char *mp_clickhouse_name(const struct mp_clickhouse *server)
{
    return server->name;
}

/* A proxy's error page may repeat what it was sent. */
static void fail_with_answer(const struct mp_clickhouse *server, long status, const char *answer,
                             GError **error)
{
    g_autoptr(GString) message = g_string_new(answer);
    if (server->password && *server->password) {
        g_autofree char *pair = g_strconcat(server->user, ":", server->password, NULL);
        g_autofree char *encoded = g_base64_encode((const guchar *)pair, strlen(pair));
        g_string_replace(message, encoded, "***", 0);
        g_string_replace(message, server->password, "***", 0);
    }
    g_string_truncate(message, MIN(strcspn(message->str, "\r\n"), MOST_MESSAGE_BYTES));
    /* UNKNOWN_TABLE and UNKNOWN_DATABASE */
    bool lacks_schema = g_regex_match_simple("^Code: (60|81)\\b", answer, G_REGEX_RAW, 0);
    g_set_error(error, MP_CLICKHOUSE_ERROR, lacks_schema ? MP_CLICKHOUSE_NO_SCHEMA : MP_CLICKHOUSE_FAILED,
                "%s answered with status %ld: %s", server->name, status, message->str);
}

char *mp_clickhouse_execute(struct mp_clickhouse *server, const char *statement, GError **error)
{
    if (*error)
        return NULL;
    g_autoptr(GString) body = mp_gzip(statement, strlen(statement));
    g_autofree char *answer = NULL;
    size_t answer_bytes;
    struct mp_post post = {
        .url = server->url,
        .user = server->user,
        .password = server->password,
        .ca_file = server->ca_file,
        .is_direct = server->is_loopback,
        .gzipped = body->str,
        .gzipped_bytes = body->len,
        .answer = open_memstream(&answer, &answer_bytes),
        .cancelled = &server->cancelled,
        .failure = "out of memory",
    };
    long status = post.answer ? server->client->post(&post) : 0;
    if (post.answer)
        fclose(post.answer);
    if (status == 0)
        mp_fail(error, "cannot reach %s: %s", server->name,
                server->cancelled ? "no answer in time" : post.failure);
    else if (status != 200)
        fail_with_answer(server, status, answer, error);
    return *error ? NULL : g_steal_pointer(&answer);
}

void mp_clickhouse_create_schema(struct mp_clickhouse *server, GError **error)
{
    g_auto(GStrv) statements = g_strsplit(mp_fleet_schema_sql, ";\n", 0);
    for (char **statement = statements; *statement && **statement; statement++)
        g_free(mp_clickhouse_execute(server, *statement, error));
}

void mp_clickhouse_cancel(struct mp_clickhouse *server)
{
    server->cancelled = true;
}

bool mp_clickhouse_is_cancelled(const struct mp_clickhouse *server)
{
    return server->cancelled;
}
