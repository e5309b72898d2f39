#include "query/monitor/endpoint.h"

#include <poll.h>
#include <unistd.h>

#include "query/export/heap_profile.h"
#include "query/http/http.h"
#include "query/monitor/following.h"
#include "query/monitor/metrics.h"
#include "query/text/error.h"

enum { MOST_SECONDS = 3600 };

struct mp_endpoint {
    struct mp_endpoint_options options;
    struct MHD_Daemon *daemon;
    GMutex reading; /* however many ask, they take one core from the program, and the memory of one answer */
};

static const char *argument(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static GArray *captures_for_metrics(const struct mp_endpoint *endpoint)
{
    GArray *captures = mp_captures_find(endpoint->options.patterns);
    int64_t room = endpoint->options.most_ended;
    for (guint i = 0; i < captures->len;) {
        const struct mp_found_capture *capture = &g_array_index(captures, struct mp_found_capture, i);
        if (capture->is_running || capture->is_named || room-- > 0)
            i++;
        else
            g_array_remove_index(captures, i);
    }
    return captures;
}

static enum MHD_Result serve_metrics(struct mp_endpoint *endpoint, struct MHD_Connection *connection)
{
    g_mutex_lock(&endpoint->reading);
    g_autoptr(GArray) captures = captures_for_metrics(endpoint);
    g_autoptr(GString) text = mp_metrics_of(captures, endpoint->options.most_sites);
    g_mutex_unlock(&endpoint->reading);
    return mp_http_respond(connection, MHD_HTTP_OK, "text/plain; version=0.0.4", mp_http_text(text->str));
}

/* Of those whose path or file name matches: all that run, or else the one that ended last. */
static GArray *captures_for_profile(const struct mp_endpoint *endpoint, const char *wanted)
{
    GArray *captures = mp_captures_find(endpoint->options.patterns);
    for (guint i = 0; i < captures->len;) {
        const struct mp_found_capture *capture = &g_array_index(captures, struct mp_found_capture, i);
        g_autofree char *name = g_path_get_basename(capture->path);
        bool is_wanted =
            !wanted || g_pattern_match_simple(wanted, capture->path) || g_pattern_match_simple(wanted, name);
        if (is_wanted && (capture->is_running || i == 0))
            i++;
        else
            g_array_remove_index(captures, i);
    }
    return captures;
}

static void visit_each(struct mp_endpoint *endpoint, const GArray *captures, const char *pool,
                       void (*visit)(struct mp_heap_profile *, const mp_scope *),
                       struct mp_heap_profile *profile, GError **error)
{
    /* Tracked blocks lie inside heap blocks, so a profile of the whole heap would count them twice. */
    struct mp_criteria criteria = {
        .pools = pool ? MP_ONE_NAME(pool) : NULL, .untracked = !pool, .allows_missing = captures->len > 1};
    g_mutex_lock(&endpoint->reading);
    for (guint i = 0; i < captures->len && !*error; i++) {
        mp_scope *scope =
            mp_visit_begin(g_array_index(captures, struct mp_found_capture, i).path, &criteria, error);
        if (scope)
            visit(profile, scope);
        mp_visit_end(scope);
    }
    g_mutex_unlock(&endpoint->reading);
}

/* The wait ends early if the client leaves, or the server stops and so shuts the socket. */
static void wait_for_changes(struct MHD_Connection *connection, int seconds, GError **error)
{
    struct pollfd client = {
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd, POLLRDHUP, 0};
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 2U * MOST_SECONDS);
    if (!*error && poll(&client, 1, seconds * 1000) != 0)
        mp_fail(error, "the wait was cut short");
}

static enum MHD_Result serve_profile(struct mp_endpoint *endpoint, struct MHD_Connection *connection,
                                     bool shows_allocations)
{
    const char *typed_seconds = argument(connection, "seconds"), *debug = argument(connection, "debug");
    const char *pool = argument(connection, "pool");
    gint64 seconds = 0;
    if (typed_seconds && !g_ascii_string_to_signed(typed_seconds, 10, 1, MOST_SECONDS, &seconds, NULL))
        return mp_http_refuse(connection, MHD_HTTP_BAD_REQUEST, "seconds must be from 1 to 3600.\n");
    if (debug && !g_str_equal(debug, "0"))
        return mp_http_refuse(connection, MHD_HTTP_BAD_REQUEST, "There is no text form: leave out debug.\n");
    g_autoptr(GArray) captures = captures_for_profile(endpoint, argument(connection, "capture"));
    if (captures->len == 0)
        return mp_http_refuse(connection, MHD_HTTP_NOT_FOUND, "No capture matches.\n");

    char *body = NULL;
    size_t body_bytes = 0;
    FILE *out = open_memstream(&body, &body_bytes);
    if (!out)
        return MHD_NO;
    g_autoptr(GError) error = NULL;
    struct mp_heap_profile *profile = mp_heap_profile_begin(out, shows_allocations, &error);
    if (seconds > 0) {
        visit_each(endpoint, captures, pool, mp_heap_profile_remember, profile, &error);
        wait_for_changes(connection, (int)seconds, &error);
    }
    visit_each(endpoint, captures, pool, mp_heap_profile_add, profile, &error);
    mp_heap_profile_end(profile, seconds * 1000000000);
    if (fclose(out) != 0)
        mp_fail(&error, "out of memory");
    if (!error)
        return mp_http_respond(connection, MHD_HTTP_OK, "application/octet-stream",
                               MHD_create_response_from_buffer(body_bytes, body, MHD_RESPMEM_MUST_FREE));
    free(body);
    struct MHD_Response *response = mp_http_text(error->message);
    MHD_add_response_header(response, "X-Go-Pprof", "1"); /* pprof then shows the message */
    return mp_http_respond(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "text/plain", response);
}

/* `go tool pprof` can send no header, but makes one for Basic authentication from a password in its URL. */
static bool has_token(struct MHD_Connection *connection, const char *token)
{
    const char *header =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_AUTHORIZATION);
    char *password = NULL;
    MHD_free(MHD_basic_auth_get_username_password(connection, &password));
    const char *given = header && g_ascii_strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0
                            ? header + strlen("Bearer ")
                            : password;
    bool is_right = given && mp_http_has_secret(given, token) && !given[strlen(token)];
    MHD_free(password);
    return is_right;
}

static enum MHD_Result ask_for_token(struct MHD_Connection *connection)
{
    struct MHD_Response *response = mp_http_text("Send the header Authorization: Bearer TOKEN.\n");
    MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    return mp_http_respond(connection, MHD_HTTP_UNAUTHORIZED, "text/plain", response);
}

static enum MHD_Result serve(void *data, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version G_GNUC_UNUSED,
                             const char *body G_GNUC_UNUSED, size_t *body_bytes, void **seen)
{
    struct mp_endpoint *endpoint = data;
    const char *token = endpoint->options.token;
    if (token && !has_token(connection, token))
        return ask_for_token(connection);
    if (!token && !mp_http_names_this_machine(connection))
        return mp_http_refuse(connection, MHD_HTTP_FORBIDDEN,
                              "Without a token, memprof answers only as 127.0.0.1 or localhost.\n");
    if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
        return mp_http_refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "memprof answers only GET.\n");
    /* An answer given in the first call would close the connection. */
    if (!*seen) {
        *seen = endpoint;
        return MHD_YES;
    }
    if (*body_bytes > 0)
        return MHD_NO;

    const char *path = url + strspn(url, "/");
    if (g_str_equal(path, "metrics"))
        return serve_metrics(endpoint, connection);
    if (g_str_equal(path, "debug/pprof/heap") || g_str_equal(path, "debug/pprof/allocs"))
        return serve_profile(endpoint, connection, g_str_has_suffix(path, "allocs"));
    return mp_http_respond(
        connection, *path ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK, "text/plain",
        mp_http_text("memprof serves /metrics, /debug/pprof/heap and /debug/pprof/allocs.\n"));
}

struct mp_endpoint *mp_endpoint_start(const struct mp_endpoint_options *options, GError **error)
{
    if (!options->token && !mp_http_is_loopback(options->address)) {
        mp_fail(error, "--no-token is only for a loopback address, not for %s: give --token-file",
                options->address);
        return NULL;
    }
    struct mp_endpoint *endpoint = g_new0(struct mp_endpoint, 1);
    endpoint->options = *options;
    endpoint->daemon = mp_http_start(options->address, &endpoint->options.port, serve, endpoint, error);
    if (!endpoint->daemon)
        g_clear_pointer(&endpoint, g_free);
    return endpoint;
}

void mp_endpoint_stop(struct mp_endpoint *endpoint)
{
    MHD_stop_daemon(endpoint->daemon);
    g_free(endpoint);
}

char *mp_endpoint_url(const struct mp_endpoint *endpoint)
{
    const char *address = endpoint->options.address;
    return g_strdup_printf(strchr(address, ':') ? "http://[%s]:%u" : "http://%s:%u", address,
                           endpoint->options.port);
}
