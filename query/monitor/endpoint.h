/* The web server of `memprof serve`: /metrics, /debug/pprof/heap and /debug/pprof/allocs. */
#ifndef MP_MONITOR_ENDPOINT_H
#define MP_MONITOR_ENDPOINT_H

#include <glib.h>
#include <stdint.h>

/* What these point to must outlive the server. */
struct mp_endpoint_options {
    const char *const *patterns;
    const char *address;
    uint16_t port;     /* 0 for any that is free */
    const char *token; /* NULL for none, which only a loopback address allows */
    int64_t most_sites;
    int64_t most_ended; /* of the captures that only a wildcard matches */
};

/* Serves on threads of its own, which inherit the caller's signal mask. */
struct mp_endpoint *mp_endpoint_start(const struct mp_endpoint_options *options, GError **error);
void mp_endpoint_stop(struct mp_endpoint *endpoint);

/* Without a slash at its end. The caller frees it. */
char *mp_endpoint_url(const struct mp_endpoint *endpoint);

#endif
