/*
 * lib/memprof/http_client.so, the only part of memprof that is linked with libcurl. That brings some thirty
 * libraries with it, which other commands should neither need nor wait for.
 */
#ifndef MP_PUSH_HTTP_CLIENT_H
#define MP_PUSH_HTTP_CLIENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct mp_post {
    const char *url;
    const char *user, *password, *ca_file; /* each may be NULL */
    bool is_direct;                        /* whatever proxy the environment names */
    const void *gzipped;
    size_t gzipped_bytes;
    FILE *answer;
    const _Atomic bool *cancelled;
    char failure[256];
};

/* One thread uses it at a time. */
struct mp_http_client {
    /* The HTTP status, or 0 with `failure` set. The connection stays open for the next call. */
    long (*post)(struct mp_post *post);
    void (*disconnect)(void);
};

#define MP_HTTP_CLIENT_SYMBOL "mp_curl_client"

#endif
