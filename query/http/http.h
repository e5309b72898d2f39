/* What the servers of `memprof view` and `memprof serve` have in common. */
#ifndef MP_HTTP_HTTP_H
#define MP_HTTP_HTTP_H

#include <glib.h>
#include <microhttpd.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Listens on a numeric IPv4 or IPv6 address, and serves each connection on a thread that inherits the
 * caller's signal mask. A *port of 0 becomes any that is free. End it with MHD_stop_daemon.
 */
struct MHD_Daemon *mp_http_start(const char *address, uint16_t *port, MHD_AccessHandlerCallback serve,
                                 void *data, GError **error);

/* Takes `response`, and adds the headers that keep other sites from using it. */
enum MHD_Result mp_http_respond(struct MHD_Connection *connection, unsigned status, const char *type,
                                struct MHD_Response *response);

struct MHD_Response *mp_http_text(const char *text);
enum MHD_Result mp_http_refuse(struct MHD_Connection *connection, unsigned status, const char *reason);

/* Whether a name or a numeric address, which may stand in brackets, can only mean this machine. */
bool mp_http_is_loopback(const char *host);

/* Keeps out a site whose name was pointed at this machine. Any port will do, for the sake of SSH tunnels. */
bool mp_http_names_this_machine(struct MHD_Connection *connection);

/* Whether `text` begins with `secret`. The time that it takes tells nothing about the secret's characters. */
bool mp_http_has_secret(const char *text, const char *secret);

#endif
