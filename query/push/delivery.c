/*
 * A reading is known by its run and time. Before inserting, we ask how many of its rows each table has, so a
 * repeat, or a retry after a lost answer, adds none. Only an insert that is still under way escapes that
 * question, and the tables' engine merges its rows with their twins.
 */
#include "query/push/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "query/push/spool.h"
#include "query/text/error.h"

enum { MOST_BATCH_READINGS = 64, MOST_BATCH_BYTES = 512 << 10, LOCK_POLL_US = 20000 };

/* `captures` comes last, so that its row says that the reading is whole. */
static const char *const tables[] = {"pools", "sites", "leaks", "holders", "rss", "captures"};
enum { TABLES = G_N_ELEMENTS(tables), CAPTURES = TABLES - 1 };

struct batch {
    const struct mp_spooled *entries;
    guint count;
    json_t *readings[MOST_BATCH_READINGS]; /* NULL for a damaged one */
    size_t stored_rows[MOST_BATCH_READINGS][TABLES];
};

static char *ask_what_is_stored(const struct batch *batch, struct mp_clickhouse *server, GError **error)
{
    g_autoptr(GString) runs = g_string_new(NULL), sql = g_string_new(NULL);
    for (guint i = 0; i < batch->count; i++)
        g_string_append_printf(runs, "%s'%s'", i > 0 ? ", " : "", batch->entries[i].run);
    for (int table = 0; table < TABLES; table++)
        g_string_append_printf(sql,
                               "%sSELECT %d, run, toUInt32(time), count() FROM memprof.%s WHERE run IN (%s)"
                               " AND time >= toDateTime(%" PRId64 ") AND time <= toDateTime(%" PRId64 ")"
                               " GROUP BY run, time",
                               table > 0 ? " UNION ALL " : "", table, tables[table], runs->str,
                               batch->entries[0].time_unix, batch->entries[batch->count - 1].time_unix);
    g_string_append(sql, " FORMAT TabSeparated");
    return mp_clickhouse_execute(server, sql->str, error);
}

static void count_stored_rows(struct batch *batch, struct mp_clickhouse *server, GError **error)
{
    g_autofree char *answer = ask_what_is_stored(batch, server, error);
    if (g_error_matches(*error, MP_CLICKHOUSE_ERROR, MP_CLICKHOUSE_NO_SCHEMA)) {
        g_clear_error(error);
        mp_clickhouse_create_schema(server, error);
        answer = ask_what_is_stored(batch, server, error);
    }
    g_auto(GStrv) lines = g_strsplit(answer ? answer : "", "\n", 0);
    for (char **line = lines; *line && **line && !*error; line++) {
        g_auto(GStrv) cells = g_strsplit(*line, "\t", 0);
        guint64 table;
        if (g_strv_length(cells) != 4 ||
            !g_ascii_string_to_unsigned(cells[0], 10, 0, CAPTURES, &table, NULL)) {
            mp_fail(error, "%s does not answer as ClickHouse does", mp_clickhouse_name(server));
            return;
        }
        for (guint i = 0; i < batch->count; i++) {
            if (g_str_equal(batch->entries[i].run, cells[1]) &&
                batch->entries[i].time_unix == g_ascii_strtoll(cells[2], NULL, 10))
                batch->stored_rows[i][table] = g_ascii_strtoull(cells[3], NULL, 10);
        }
    }
}

static int append_text(const char *text, size_t length, void *out)
{
    g_string_append_len(out, text, (gssize)length);
    return 0;
}

static void append_rows(GString *sql, const json_t *rows, const json_t *common_columns)
{
    g_autofree char *common = json_dumps(common_columns, JSON_COMPACT | JSON_EMBED);
    for (size_t i = 0; common && i < json_array_size(rows); i++) {
        g_string_append_printf(sql, "{%s,", common);
        json_dump_callback(json_array_get(rows, i), append_text, sql, JSON_COMPACT | JSON_EMBED);
        g_string_append(sql, "}\n");
    }
}

static void insert_missing(const struct batch *batch, int table, struct mp_clickhouse *server, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "INSERT INTO memprof.%s FORMAT JSONEachRow\n", tables[table]);
    size_t empty_length = sql->len;
    for (guint i = 0; i < batch->count; i++) {
        const json_t *rows = json_object_get(batch->readings[i], tables[table]);
        if (!batch->stored_rows[i][CAPTURES] && batch->stored_rows[i][table] < json_array_size(rows))
            append_rows(sql, rows, json_object_get(batch->readings[i], MP_COMMON_COLUMNS));
    }
    g_autofree char *answer = sql->len > empty_length ? mp_clickhouse_execute(server, sql->str, error) : NULL;
    if (answer && *answer)
        mp_fail(error, "%s does not answer as ClickHouse does", mp_clickhouse_name(server));
}

/* Sends some of the first entries, and returns how many. */
static guint deliver_batch(const char *spool, const struct mp_spooled *entries, guint count,
                           struct mp_clickhouse *server, GError **error)
{
    struct batch batch = {.entries = entries};
    for (int64_t size_bytes = 0;
         batch.count < MIN(count, MOST_BATCH_READINGS) && size_bytes < MOST_BATCH_BYTES && !*error;
         batch.count++) {
        batch.readings[batch.count] = mp_spool_read(spool, &entries[batch.count], error);
        size_bytes += entries[batch.count].size_bytes;
    }
    if (!*error)
        count_stored_rows(&batch, server, error);
    for (int table = 0; table < TABLES && !*error; table++)
        insert_missing(&batch, table, server, error);
    for (guint i = 0; i < batch.count; i++) {
        json_decref(batch.readings[i]);
        if (!*error)
            mp_spool_remove(spool, &entries[i], error);
    }
    return batch.count;
}

/* Two processes that sent the same files at once would both find them missing on the server. */
static int lock_spool(const char *spool, const struct mp_clickhouse *server, GError **error)
{
    int fd = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (!*error && (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)) {
        if (errno != EWOULDBLOCK || mp_clickhouse_is_cancelled(server))
            mp_fail(error, "cannot lock %s: %s", spool, g_strerror(errno));
        g_usleep(LOCK_POLL_US);
    }
    return fd;
}

bool mp_deliver(const char *spool, struct mp_clickhouse *server, GError **error)
{
    int lock_fd = lock_spool(spool, server, error);
    g_autoptr(GArray) entries = mp_spool_list(spool, error);
    for (guint done = 0; done < entries->len && !*error;)
        done += deliver_batch(spool, &g_array_index(entries, struct mp_spooled, done), entries->len - done,
                              server, error);
    if (lock_fd >= 0)
        close(lock_fd);
    return !*error;
}
