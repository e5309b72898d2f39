#include "query/push/pusher.h"

#include <unistd.h>

#include "query/monitor/following.h"
#include "query/push/delivery.h"
#include "query/push/spool.h"
#include "query/text/error.h"
#include "query/text/terminal.h"
#include "query/text/units.h"

enum { LAST_DELIVERY_US = 5 * G_USEC_PER_SEC };

/* Readings are taken on time, however long the server takes to answer. */
struct sender {
    const struct mp_push *push;
    GAsyncQueue *orders, *last_outcome;
    GError *error; /* of the last delivery */
};

static char send_order, last_order;

/* Moves what all rows share out of the row of `captures`, and makes `run` unique across hosts. */
static json_t *add_common_columns(json_t *reading, const struct mp_push *push)
{
    json_t *capture = json_array_get(json_object_get(reading, "captures"), 0);
    g_autofree char *identity =
        g_strconcat(push->host, "\n", json_string_value(json_object_get(capture, "run")), NULL);
    g_autofree char *run = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    json_int_t time_unix = json_integer_value(json_object_get(capture, "time"));
    json_t *common = json_pack("{so ss# sI sO sO}", "host", mp_reading_text(push->host), "run", run, 16,
                               "time", CLAMP(time_unix, 0, (json_int_t)UINT32_MAX), "label_keys",
                               push->label_keys, "label_values", push->label_values);
    for (const char *const *column = (const char *const[]){"program", "build_id", "run", "time", NULL};
         *column; column++) {
        if (!json_object_get(common, *column))
            json_object_set(common, *column, json_object_get(capture, *column));
        json_object_del(capture, *column);
    }
    json_object_set_new(reading, MP_COMMON_COLUMNS, common);
    return common;
}

static void spool_reading(const struct mp_push *push, const char *path, GError **error)
{
    json_t *reading = mp_capture_reading(path, &push->reading, error);
    if (!reading)
        return;
    json_t *common = add_common_columns(reading, push);
    mp_spool_add(push->spool, json_string_value(json_object_get(common, "run")),
                 json_integer_value(json_object_get(common, "time")), reading, error);
    json_decref(reading);
}

static bool spool_has_room(const struct mp_push *push, GError **error)
{
    g_autoptr(GArray) entries = mp_spool_list(push->spool, error);
    int64_t size_bytes = 0;
    for (guint i = 0; i < entries->len; i++)
        size_bytes += g_array_index(entries, struct mp_spooled, i).size_bytes;
    if (size_bytes >= push->most_spool_bytes)
        mp_fail(error, "the spool %s has reached %s: no readings are taken until some are sent", push->spool,
                mp_bytes(push->most_spool_bytes).text);
    return !*error;
}

static GHashTable *new_versions(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/*
 * `*finished` has the versions of the ended captures that were read before. Returns whether all went well;
 * what did not is on standard error.
 */
static bool take_readings(const struct mp_push *push, GHashTable **finished)
{
    g_autoptr(GError) full = NULL;
    bool is_well = spool_has_room(push, &full);
    mp_complain_once(push->spool, full);
    if (!is_well)
        return false;
    g_autoptr(GHashTable) before = *finished;
    *finished = new_versions();
    g_autoptr(GArray) captures = mp_captures_find(push->patterns);
    for (guint i = 0; i < captures->len; i++) {
        const struct mp_found_capture *capture = &g_array_index(captures, struct mp_found_capture, i);
        const struct stat *file = &capture->status;
        g_autofree char *version =
            g_strdup_printf("%ju %ju %jd.%ld", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino,
                            (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
        g_autoptr(GError) error = NULL;
        if (capture->is_running || !g_hash_table_contains(before, version))
            spool_reading(push, capture->path, &error);
        mp_complain_once(capture->path, error);
        is_well &= !error;
        if (!error && !capture->is_running)
            g_hash_table_add(*finished, g_steal_pointer(&version));
    }
    return is_well;
}

static bool deliver(const struct mp_push *push, GError **error)
{
    g_autoptr(GError) cause = NULL;
    return mp_deliver(push->spool, push->server, &cause) ||
           mp_fail(error, "%s; the readings wait in %s", cause->message, push->spool);
}

bool mp_push_once(const struct mp_push *push, GError **error)
{
    g_autoptr(GError) full = NULL;
    if (!spool_has_room(push, &full) && !deliver(push, error))
        return false;
    g_autoptr(GHashTable) finished = new_versions();
    bool has_all = take_readings(push, &finished);
    return deliver(push, error) && (has_all || mp_fail(error, "not every capture was pushed"));
}

static void *send_on_order(void *data)
{
    struct sender *sender = data;
    const char *name = mp_clickhouse_name(sender->push->server);
    for (void *order = NULL; order != &last_order;) {
        order = g_async_queue_pop(sender->orders);
        for (void *later; (later = g_async_queue_try_pop(sender->orders));)
            order = later;
        bool had_failed = sender->error != NULL;
        g_clear_error(&sender->error);
        if (deliver(sender->push, &sender->error) && had_failed)
            mp_notice("the readings that waited have reached %s", name);
        if (order != &last_order)
            mp_complain_once(name, sender->error);
    }
    g_async_queue_push(sender->last_outcome, sender);
    return NULL;
}

/* False if a signal came first. */
static bool sleep_until(int64_t due_us, const sigset_t *endings)
{
    do {
        int64_t left_us = MAX(due_us - g_get_monotonic_time(), 0);
        struct timespec left = {left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000};
        if (sigtimedwait(endings, NULL, &left) > 0)
            return false;
    } while (g_get_monotonic_time() < due_us);
    return true;
}

bool mp_push_every(const struct mp_push *push, int64_t interval_ns, const sigset_t *endings, GError **error)
{
    g_autoptr(GAsyncQueue) orders = g_async_queue_new(), last_outcome = g_async_queue_new();
    struct sender sender = {push, orders, last_outcome, NULL};
    GThread *thread = g_thread_try_new("sender", send_on_order, &sender, error);
    if (!thread)
        return false;
    g_autoptr(GHashTable) finished = new_versions();
    int64_t due_us = g_get_monotonic_time();
    do {
        take_readings(push, &finished);
        g_async_queue_push(orders, &send_order);
        due_us = MAX(due_us + interval_ns / 1000, g_get_monotonic_time());
    } while (sleep_until(due_us, endings));

    take_readings(push, &finished);
    g_async_queue_push(orders, &last_order);
    if (!g_async_queue_timeout_pop(last_outcome, LAST_DELIVERY_US))
        mp_clickhouse_cancel(push->server);
    g_thread_join(thread);
    if (sender.error)
        g_propagate_error(error, sender.error);
    return !*error;
}
