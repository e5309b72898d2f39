/* Statements over ClickHouse's HTTP interface. No message holds the password, or the URL's query. */
#ifndef MP_PUSH_CLICKHOUSE_H
#define MP_PUSH_CLICKHOUSE_H

#include <glib.h>
#include <stdbool.h>

struct mp_clickhouse_options {
    const char *url;
    const char *client_path;      /* of http_client.so */
    const char *credentials_file; /* NULL for CLICKHOUSE_USER and CLICKHOUSE_PASSWORD */
    const char *ca_file;          /* NULL for the system's authorities */
    bool allows_plain_password;   /* without TLS, to another machine */
};

#define MP_CLICKHOUSE_ERROR g_quark_from_static_string("mp-clickhouse")
enum { MP_CLICKHOUSE_NO_SCHEMA, MP_CLICKHOUSE_FAILED };

/* Sends nothing yet. A process has one at a time. */
struct mp_clickhouse *mp_clickhouse_new(const struct mp_clickhouse_options *options, GError **error);
void mp_clickhouse_free(struct mp_clickhouse *server);

/* The URL without its query. */
const char *mp_clickhouse_name(const struct mp_clickhouse *server);

/* The answer, to free; NULL after an error. Does nothing if *error is set. */
char *mp_clickhouse_execute(struct mp_clickhouse *server, const char *statement, GError **error);

/* Makes the database and the tables that are missing. */
void mp_clickhouse_create_schema(struct mp_clickhouse *server, GError **error);

/* Makes this and all later statements fail within a second. Any thread may call these two. */
void mp_clickhouse_cancel(struct mp_clickhouse *server);
bool mp_clickhouse_is_cancelled(const struct mp_clickhouse *server);

#endif
