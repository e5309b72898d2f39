#include "query/http/http.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

#include "query/text/error.h"

enum { MOST_CONNECTIONS = 64, MOST_REQUEST_BYTES = 256 << 10, IDLE_SECONDS = 300 };

/* libmicrohttpd can do this too, but loses the errno. */
static int listen_on(const char *address, uint16_t port, GError **error)
{
    g_autofree char *service = g_strdup_printf("%u", port);
    struct addrinfo wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *found;
    if (getaddrinfo(address, service, &wanted, &found) != 0) {
        mp_fail(error, "'%s' is not a numeric IPv4 or IPv6 address", address);
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0) {
        mp_fail(error, "cannot listen on port %u of %s: %s", port, address, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

struct MHD_Daemon *mp_http_start(const char *address, uint16_t *port, MHD_AccessHandlerCallback serve,
                                 void *data, GError **error)
{
    int listener = listen_on(address, *port, error);
    if (listener < 0)
        return NULL;
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, *port, NULL, NULL, serve,
        data, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MOST_REQUEST_BYTES, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (daemon)
        *port = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    else
        mp_fail(error, "cannot start the server");
    return daemon;
}

enum MHD_Result mp_http_respond(struct MHD_Connection *connection, unsigned status, const char *type,
                                struct MHD_Response *response)
{
    static const char *const headers[][2] = {
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
         "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
    };
    if (!response)
        return MHD_NO;
    bool is_binary = g_str_equal(type, "application/octet-stream");
    g_autofree char *full_type = g_strconcat(type, is_binary ? "" : "; charset=utf-8", NULL);
    MHD_add_response_header(response, "Content-Type", full_type);
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

struct MHD_Response *mp_http_text(const char *text)
{
    return MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
}

enum MHD_Result mp_http_refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
    return mp_http_respond(connection, status, "text/plain", mp_http_text(reason));
}

#define LOOPBACK "^(127(\\.[0-9]{1,3}){3}|localhost|::1|\\[::1\\])"

static bool matches(const char *pattern, const char *host)
{
    return host && g_regex_match_simple(pattern, host, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

bool mp_http_is_loopback(const char *host)
{
    return matches(LOOPBACK "\\z", host);
}

bool mp_http_names_this_machine(struct MHD_Connection *connection)
{
    return matches(LOOPBACK "(:[0-9]+)?\\z",
                   MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST));
}

bool mp_http_has_secret(const char *text, const char *secret)
{
    size_t length = strlen(secret);
    if (strlen(text) < length)
        return false;
    unsigned differences = 0;
    for (size_t i = 0; i < length; i++)
        differences |= (unsigned char)(text[i] ^ secret[i]);
    return differences == 0;
}
