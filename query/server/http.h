/*
 * The viewer's web server. It listens on the loopback address alone, answers only GET, and only under a
 * random path and to a Host that is this machine. It serves built-in files and answers about one capture.
 */
#ifndef MP_SERVER_HTTP_H
#define MP_SERVER_HTTP_H

#include <glib.h>
#include <stdint.h>

/* What these point to must outlive the server. */
struct mp_server_options {
    const char *capture_path;
    uint16_t port;         /* 0 for any that is free */
    int64_t time_limit_ms; /* of one answer; 0 for none */
    const char *const *path_maps;
};

/* Serves on threads of its own, which inherit the caller's signal mask. */
struct mp_server *mp_server_start(const struct mp_server_options *options, GError **error);
void mp_server_stop(struct mp_server *server);

/* The caller frees both. The second leads to the first only once, so it may be put on a command line. */
char *mp_server_url(const struct mp_server *server);
char *mp_server_launch_url(const struct mp_server *server);

#endif
