#include "query/server/http.h"

#include <errno.h>
#include <malloc.h>
#include <sys/random.h>

#include "query/http/http.h"
#include "query/server/assets.h"
#include "query/server/cache.h"
#include "query/server/routes.h"
#include "query/server/watch.h"

enum {
    TOKEN_DIGITS = 32,
    MOST_SQLITE_BYTES = 1 << 30,
    LEAST_MAPPED_BYTES = 4 << 20,
    MOST_SPARE_BYTES = 32 << 20,
    CSV_PIECE_BYTES = 64 << 10,
    DOWNLOAD_TIME_FACTOR = 30,
};

struct mp_server {
    struct mp_server_options options;
    struct MHD_Daemon *daemon;
    struct mp_cache *cache;
    char token[TOKEN_DIGITS + 1], launch_token[TOKEN_DIGITS + 1];
    gint launched;
};

/*
 * A request that reads the capture. It has a handle of its own: one held while idle would hinder a recording.
 */
struct exchange {
    struct mp_http_request request;
    struct mp_watch *watch;
    struct mp_csv *csv;
};

static enum MHD_Result add_argument(void *arguments, enum MHD_ValueKind kind G_GNUC_UNUSED, const char *name,
                                    const char *value)
{
    mp_arguments_add(arguments, name, value);
    return MHD_YES;
}

static struct exchange *begin_exchange(struct mp_server *server, struct MHD_Connection *connection,
                                       int64_t time_limit_ms, bool only_reads)
{
    struct exchange *exchange = g_new0(struct exchange, 1);
    struct mp_http_request *request = &exchange->request;
    request->cache = server->cache;
    request->path_maps = server->options.path_maps;
    request->arguments = mp_arguments_new();
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, request->arguments);
    request->capture = mp_capture_open(server->options.capture_path, &request->error);
    if (!request->capture)
        return exchange;
    request->db = mp_capture_db(request->capture);
    if (only_reads)
        sqlite3_exec(request->db, "BEGIN", NULL, NULL, NULL);
    mp_capture_limit_time(request->capture, time_limit_ms);
    int socket_fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    exchange->watch = mp_watch_begin(socket_fd, request->capture, &request->error);
    return exchange;
}

static void end_exchange(void *data)
{
    struct exchange *exchange = data;
    g_clear_pointer(&exchange->csv, mp_csv_end);
    g_clear_pointer(&exchange->watch, mp_watch_end);
    mp_request_finish(&exchange->request);
    mp_capture_close(exchange->request.capture);
    g_hash_table_unref(exchange->request.arguments);
    g_clear_error(&exchange->request.error);
    g_free(exchange);
}

/* Without the name of a route, it takes a snapshot. */
static enum MHD_Result serve_answer(struct mp_server *server, struct MHD_Connection *connection,
                                    const char *name)
{
    int64_t limit_ms = name ? server->options.time_limit_ms : 0;
    int64_t deadline_us = g_get_monotonic_time() + limit_ms * 1000;
    struct exchange *exchange = begin_exchange(server, connection, limit_ms, name != NULL);
    json_t *answer = NULL;
    if (!exchange->request.error)
        answer = name ? mp_route_answer(name, &exchange->request) : mp_action_snapshot(&exchange->request);
    g_autoptr(GError) error = g_steal_pointer(&exchange->request.error);
    end_exchange(exchange);
    if (error && limit_ms > 0 && g_get_monotonic_time() >= deadline_us)
        return mp_http_refuse(connection, MHD_HTTP_BAD_REQUEST,
                              "This ran past the time limit. Narrow it, or raise memprof view --time-limit.");
    if (error)
        return mp_http_refuse(connection, MHD_HTTP_BAD_REQUEST, error->message);
    char *text = json_dumps(answer, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(answer);
    return mp_http_respond(connection, MHD_HTTP_OK, "application/json",
                           text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE)
                                : NULL);
}

/* A failure breaks the connection, so that the browser does not take a part of the file for the whole. */
static ssize_t read_csv(void *data, uint64_t position G_GNUC_UNUSED, char *buffer, size_t size)
{
    struct exchange *exchange = data;
    size_t length = mp_csv_read(exchange->csv, buffer, size);
    if (length > 0)
        return (ssize_t)length;
    return exchange->request.error ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
}

static enum MHD_Result serve_csv(struct mp_server *server, struct MHD_Connection *connection)
{
    struct exchange *exchange =
        begin_exchange(server, connection, server->options.time_limit_ms * DOWNLOAD_TIME_FACTOR, true);
    if (!exchange->request.error)
        exchange->csv = mp_csv_begin(&exchange->request);
    if (exchange->request.error) {
        enum MHD_Result result =
            mp_http_refuse(connection, MHD_HTTP_BAD_REQUEST, exchange->request.error->message);
        end_exchange(exchange);
        return result;
    }
    struct MHD_Response *response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, CSV_PIECE_BYTES,
                                                                      read_csv, exchange, end_exchange);
    MHD_add_response_header(response, "Content-Disposition", "attachment; filename=\"query.csv\"");
    return mp_http_respond(connection, MHD_HTTP_OK, "text/csv", response);
}

static enum MHD_Result serve_asset(struct MHD_Connection *connection, const char *path)
{
    const char *text = mp_asset_text("viewer", *path ? path : "index.html");
    if (!text)
        return mp_http_refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page.");
    const char *type = g_str_has_suffix(path, ".js")    ? "text/javascript"
                       : g_str_has_suffix(path, ".css") ? "text/css"
                                                        : "text/html";
    return mp_http_respond(connection, MHD_HTTP_OK, type, mp_http_text(text));
}

static enum MHD_Result lead_to_viewer(const struct mp_server *server, struct MHD_Connection *connection)
{
    g_autofree char *location = g_strconcat("/", server->token, "/", NULL);
    struct MHD_Response *response = mp_http_text("");
    MHD_add_response_header(response, "Location", location);
    return mp_http_respond(connection, MHD_HTTP_SEE_OTHER, "text/plain", response);
}

/* What follows /TOKEN in a URL, or NULL. */
static const char *after_token(const char *url, const char *token)
{
    return *url && mp_http_has_secret(url + 1, token) ? url + 1 + TOKEN_DIGITS : NULL;
}

static const char *header_of(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/*
 * In case another site has learnt the token. A browser names the site in Origin, and lets it add a header
 * only after asking with OPTIONS, which is refused.
 */
static bool comes_from_the_viewer(struct MHD_Connection *connection)
{
    g_autofree char *own_origin = g_strconcat("http://", header_of(connection, MHD_HTTP_HEADER_HOST), NULL);
    return header_of(connection, "X-Memprof-Action") &&
           g_strcmp0(header_of(connection, MHD_HTTP_HEADER_ORIGIN), own_origin) == 0;
}

static enum MHD_Result serve(void *data, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version G_GNUC_UNUSED,
                             const char *body G_GNUC_UNUSED, size_t *body_bytes, void **seen)
{
    struct mp_server *server = data;
    if (!mp_http_names_this_machine(connection))
        return mp_http_refuse(connection, MHD_HTTP_FORBIDDEN,
                              "The viewer answers only as 127.0.0.1 or localhost.");
    const char *path = after_token(url, server->token);
    bool takes_snapshot = g_strcmp0(path, "/action/snapshot") == 0;
    if (!g_str_equal(method, takes_snapshot ? MHD_HTTP_METHOD_POST : MHD_HTTP_METHOD_GET))
        return mp_http_refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                              "The viewer answers only GET, and POST to take a snapshot.");
    if (takes_snapshot && !comes_from_the_viewer(connection))
        return mp_http_refuse(connection, MHD_HTTP_FORBIDDEN,
                              "Only the viewer's own page may take a snapshot.");
    /* An answer given in the first call would close the connection. */
    if (!*seen) {
        *seen = server;
        return MHD_YES;
    }
    if (*body_bytes > 0)
        return MHD_NO;

    if (takes_snapshot)
        return serve_answer(server, connection, NULL);
    if (path ? !*path
             : after_token(url, server->launch_token) &&
                   g_atomic_int_compare_and_exchange(&server->launched, 0, 1))
        return lead_to_viewer(server, connection);
    if (!path || *path++ != '/')
        return mp_http_refuse(connection, MHD_HTTP_FORBIDDEN, "Open the address that memprof view printed.");
    if (g_str_equal(path, "api/csv"))
        return serve_csv(server, connection);
    if (g_str_has_prefix(path, "api/"))
        return serve_answer(server, connection, path + strlen("api/"));
    return serve_asset(connection, path);
}

static bool make_token(char *token, GError **error)
{
    uint8_t random[TOKEN_DIGITS / 2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return mp_fail(error, "cannot make a random token: %s", g_strerror(errno));
    for (size_t i = 0; i < sizeof random; i++)
        g_snprintf(token + 2 * i, 3, "%02x", random[i]);
    return true;
}

struct mp_server *mp_server_start(const struct mp_server_options *options, GError **error)
{
    struct mp_server *server = g_new0(struct mp_server, 1);
    server->options = *options;
    server->cache = mp_cache_new();
    sqlite3_hard_heap_limit64(MOST_SQLITE_BYTES);
    /* Each request unpacks into a few megabytes, and reusing them costs far less than fresh pages do. */
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
    mallopt(M_TRIM_THRESHOLD, MOST_SPARE_BYTES);
    if (make_token(server->token, error) && make_token(server->launch_token, error))
        server->daemon = mp_http_start("127.0.0.1", &server->options.port, serve, server, error);
    if (server->daemon)
        return server;
    mp_server_stop(server);
    return NULL;
}

void mp_server_stop(struct mp_server *server)
{
    g_clear_pointer(&server->daemon, MHD_stop_daemon);
    mp_cache_free(server->cache);
    g_free(server);
}

char *mp_server_url(const struct mp_server *server)
{
    return g_strdup_printf("http://127.0.0.1:%u/%s/", server->options.port, server->token);
}

char *mp_server_launch_url(const struct mp_server *server)
{
    return g_strdup_printf("http://127.0.0.1:%u/%s", server->options.port, server->launch_token);
}
