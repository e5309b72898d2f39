#include "core/collector/timing/gpu.h"

#include <math.h>
#include <string.h>

#include "core/collector/timing/gpu_clock.h"
#include "core/store/schema/frames.h"

#define MAX_WAIT_NS INT64_C(1000000000) /* for a calibration to interpolate up to */
#define STALE_NS INT64_C(10000000000)   /* after which a calibration no longer outweighs cause and effect */
#define IMPLAUSIBLE_NS \
    INT64_C(2000000000) /* this far off, a zone's ticks are from before a jump of its clock */

enum { MAX_UNREPORTED_ZONES = 1 << 20 };

struct context {
    uint32_t id;
    char *name;
    struct mp_gpu_clock clock;
    uint64_t calibrations;
    int64_t correction_ns, max_duration_ns;
    GHashTable *streams; /* from a stream to the GQueue of its open zones */
    GPtrArray *reported; /* zones that have their ticks, but no row yet */

    /* Where the program numbers its queries and reports them one by one, as Tracy's C API has it. */
    GHashTable *queries; /* from those that await their ticks to a struct query; NULL in other contexts */
    int64_t created_ns;
    bool issues_late; /* it announces zones that have already run */
};

/* A zone's start or end. */
struct query {
    struct zone *zone;
    uint64_t ticks;
};

struct zone {
    struct context *context;
    GList in_stream;
    void *stream;
    uint64_t id, parent_id, cpu_zone_id, frame;
    uint32_t depth, color, thread_id;
    int64_t submit_ns, submit_end_ns, reported_ns;
    uint64_t start_ticks, duration_ticks;
    int64_t start_ns, end_ns;
    void *handle;
    struct query start, end;
    int awaited_queries;
    bool is_left_out; /* kept only so that its end and its queries are not taken for another's */
    char name[];
};

struct mp_gpu {
    struct mp_gpu_log *log;
    uint32_t process_id;
    GHashTable *contexts, *unreported; /* by the handles that the shim gave out */
    uint64_t own_handles;
};

/* Unlike those of the shim, it has more than 32 bits. */
static void *own_handle(struct mp_gpu *gpu)
{
    return GSIZE_TO_POINTER((uint64_t)UINT32_MAX + ++gpu->own_handles);
}

static void report_misuse(struct mp_gpu *gpu, const char *detail, uint64_t time_ns)
{
    mp_problem_about(gpu->log->problems, "gpu_misuse", time_ns, detail);
}

static void report_lost(struct mp_gpu *gpu, const char *name, const char *why, uint64_t time_ns)
{
    g_autofree char *detail = g_strdup_printf("GPU zone %s %s", name, why);
    mp_problem_about(gpu->log->problems, "gpu_zone_lost", time_ns, detail);
}

static void write_context(struct mp_gpu *gpu, const struct context *context)
{
    const struct mp_gpu_clock *clock = &context->clock;
    /* SQLite stores NaN as NULL. */
    double drift_ppm = clock->readings->len > 1 ? (clock->nominal_tick_ns / clock->tick_ns - 1) * 1e6 : NAN;
    MP_STORE(gpu->log->store, gpu_context, .id = context->id, .process_id = gpu->process_id,
             .name = context->name, .tick_ns = clock->nominal_tick_ns, .valid_bits = clock->valid_bits,
             .calibrations = context->calibrations, .drift_ppm = drift_ppm,
             .max_duration_ns = context->max_duration_ns);
}

static bool is_plausible(const struct context *context, const struct zone *zone)
{
    int64_t start_ns = zone->start_ns + context->correction_ns;
    int64_t earliest_ns = context->issues_late ? context->created_ns : zone->submit_ns;
    return start_ns >= MAX(0, earliest_ns - IMPLAUSIBLE_NS) && start_ns <= zone->reported_ns + IMPLAUSIBLE_NS;
}

static void write_zone(struct mp_gpu *gpu, struct context *context, const struct zone *zone)
{
    int64_t start_ns =
        is_plausible(context, zone) ? zone->start_ns + context->correction_ns : zone->submit_ns;
    int64_t duration_ns = zone->end_ns - zone->start_ns;
    context->max_duration_ns = MAX(context->max_duration_ns, duration_ns);
    MP_STORE(gpu->log->store, gpu_zone, .id = zone->id, .parent_id = zone->parent_id,
             .context_id = context->id, .name = zone->name, .depth = zone->depth, .color = zone->color,
             .thread_id = zone->thread_id, .zone_id = zone->cpu_zone_id, .frame = zone->frame,
             .start_ns = start_ns, .duration_ns = duration_ns, .submit_ns = zone->submit_ns,
             .submit_end_ns = zone->submit_end_ns);
}

/* Zones written together share one correction, so that they stay nested. */
static void write_reported(struct mp_gpu *gpu, struct context *context)
{
    struct mp_gpu_clock *clock = &context->clock;
    struct zone **zones = (struct zone **)context->reported->pdata;
    guint count = context->reported->len;
    if (count && !clock->readings->len)
        mp_gpu_clock_restart(clock, (struct mp_gpu_reading){zones[0]->start_ticks, zones[0]->submit_ns});

    /* A zone runs after its issue and before its report, which bounds the clock's error. */
    int64_t least_ns = INT64_MIN, most_ns = INT64_MAX;
    for (guint i = 0; i < count; i++) {
        struct zone *zone = zones[i];
        uint64_t start_ticks = mp_gpu_clock_unwrap(clock, zone->start_ticks, zone->submit_ns);
        zone->start_ns = mp_gpu_clock_ns(clock, start_ticks);
        zone->end_ns = mp_gpu_clock_ns(clock, start_ticks + zone->duration_ticks);
        least_ns = MAX(least_ns, zone->submit_ns - zone->start_ns);
        most_ns = MIN(most_ns, zone->reported_ns - zone->end_ns);
        context->issues_late |=
            context->queries && zone->end_ns - zone->start_ns > zone->reported_ns - zone->submit_ns;
    }
    /* Tracy's API demands a first reading of the clock, so programs that have none make one up. */
    if (count && context->queries && !is_plausible(context, zones[0]))
        context->correction_ns = context->issues_late ? most_ns : least_ns;
    else if (count &&
             (!context->calibrations || zones[0]->reported_ns - mp_gpu_clock_latest(clock).ns > STALE_NS))
        context->correction_ns =
            MAX(context->issues_late ? INT64_MIN : least_ns, MIN(context->correction_ns, most_ns));

    for (guint i = 0; i < count; i++)
        write_zone(gpu, context, zones[i]);
    g_ptr_array_set_size(context->reported, 0);
    write_context(gpu, context);
}

static void free_context(void *data)
{
    struct context *context = data;
    mp_gpu_clock_destroy(&context->clock);
    g_hash_table_destroy(context->streams);
    g_clear_pointer(&context->queries, g_hash_table_destroy);
    g_ptr_array_unref(context->reported);
    g_free(context->name);
    g_free(context);
}

static void create_context(struct mp_gpu *gpu, const struct mp_note *note, uint64_t time_ns)
{
    double tick_ns;
    memcpy(&tick_ns, &note->values[1], sizeof tick_ns);
    void *handle = GUINT_TO_POINTER((uint32_t)note->values[0]);
    /* A program may use a number again, as when it has lost its device. */
    void *earlier;
    if (g_hash_table_steal_extended(gpu->contexts, handle, NULL, &earlier))
        g_hash_table_replace(gpu->contexts, own_handle(gpu), earlier);
    if (!mp_gpu_clock_is_usable(tick_ns, note->values[2])) {
        g_autofree char *detail =
            g_strdup_printf("GPU context %s has no usable clock: %g ns a tick, %u valid bits", note->text,
                            tick_ns, (unsigned)note->values[2]);
        report_misuse(gpu, detail, time_ns);
        return;
    }
    struct context *context = g_new(struct context, 1);
    *context = (struct context){.id = ++gpu->log->context_count,
                                .name = g_strdup(note->text),
                                .streams = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                .reported = g_ptr_array_new_with_free_func(g_free),
                                .queries = note->values[3] ? g_hash_table_new(NULL, NULL) : NULL,
                                .created_ns = (int64_t)time_ns};
    mp_gpu_clock_init(&context->clock, tick_ns, (uint32_t)note->values[2]);
    g_hash_table_insert(gpu->contexts, handle, context);
    write_context(gpu, context);
}

static void calibrate(struct mp_gpu *gpu, struct context *context, const uint64_t *values, uint64_t time_ns)
{
    struct mp_gpu_reading reading = {values[1], (int64_t)(values[2] - gpu->log->zero_monotonic_ns)};
    if (reading.ns > (int64_t)time_ns + STALE_NS || reading.ns < (int64_t)time_ns - STALE_NS) {
        report_misuse(gpu, "a calibration was ignored, as its time was not a recent one of CLOCK_MONOTONIC",
                      time_ns);
        return;
    }
    if (!context->calibrations) {
        mp_gpu_clock_restart(&context->clock, reading);
    } else if (mp_gpu_clock_has_jumped(&context->clock, reading)) {
        write_reported(gpu, context);
        mp_gpu_clock_restart(&context->clock, reading);
    } else if (!mp_gpu_clock_add(&context->clock, reading)) {
        return;
    }
    context->calibrations++;
    context->correction_ns = 0;
    write_reported(gpu, context);
}

/* What a program says as it begins a zone. */
struct beginning {
    void *handle, *stream;
    const char *name;
    uint32_t color;
};

/* No address has its top bits set, so a thread's own stream is unlike any other. */
static void *stream_of_thread(const struct mp_context_row *issuer)
{
    return GSIZE_TO_POINTER(~(uint64_t)issuer->thread_id);
}

/* NULL if it is lost. */
static struct zone *begin_zone(struct mp_gpu *gpu, const struct mp_context_row *issuer,
                               struct context *context, struct beginning given, uint64_t time_ns)
{
    GHashTable *unreported = gpu->unreported;
    if (g_hash_table_size(unreported) == MAX_UNREPORTED_ZONES ||
        g_hash_table_contains(unreported, given.handle)) {
        report_lost(gpu, given.name, "began while a million others had no timestamps", time_ns);
        return NULL;
    }
    void *stream = given.stream ? given.stream : stream_of_thread(issuer);
    GQueue *open = g_hash_table_lookup(context->streams, stream);
    if (!open)
        g_hash_table_insert(context->streams, stream, open = g_new0(GQueue, 1));
    const struct zone *parent = g_queue_peek_tail(open);
    if (parent && parent->is_left_out)
        parent = NULL;

    size_t name_bytes = strlen(given.name) + 1;
    struct zone *zone = g_malloc(sizeof *zone + name_bytes);
    *zone = (struct zone){.context = context,
                          .in_stream.data = zone,
                          .stream = stream,
                          .id = ++gpu->log->zone_count,
                          .parent_id = parent ? parent->id : 0,
                          .cpu_zone_id = issuer->zone_id,
                          .frame = issuer->frame,
                          .depth = parent ? parent->depth + 1 : 0,
                          .color = given.color,
                          .thread_id = issuer->thread_id,
                          .submit_ns = (int64_t)time_ns,
                          .handle = given.handle};
    memcpy(zone->name, given.name, name_bytes);
    g_queue_push_tail_link(open, &zone->in_stream);
    g_hash_table_insert(unreported, given.handle, zone);
    return zone;
}

static void end_zone(struct zone *zone, uint64_t time_ns)
{
    GQueue *open = g_hash_table_lookup(zone->context->streams, zone->stream);
    g_queue_unlink(open, &zone->in_stream);
    if (g_queue_is_empty(open))
        g_hash_table_remove(zone->context->streams, zone->stream);
    zone->submit_end_ns = (int64_t)time_ns;
}

static void drop_zone(struct mp_gpu *gpu, struct zone *zone, const char *why, uint64_t time_ns)
{
    if (!zone->is_left_out)
        report_lost(gpu, zone->name, why, time_ns);
    g_hash_table_remove(gpu->unreported, zone->handle);
}

static void take_ticks(struct mp_gpu *gpu, struct zone *zone, uint64_t start_ticks, uint64_t end_ticks,
                       uint64_t time_ns)
{
    const struct mp_gpu_clock *clock = &zone->context->clock;
    uint64_t mask = UINT64_MAX >> (64 - clock->valid_bits);
    zone->start_ticks = start_ticks;
    zone->duration_ticks = (end_ticks - start_ticks) & mask;
    zone->reported_ns = (int64_t)time_ns;
    /* A wrapping clock shows an end before the start as an impossibly long zone. */
    bool runs_backwards =
        zone->duration_ticks > mask / 2 &&
        (double)zone->duration_ticks * clock->tick_ns > (double)(zone->reported_ns - zone->submit_ns);
    if (runs_backwards || zone->is_left_out) {
        drop_zone(gpu, zone, "ended before it started, by its timestamps", time_ns);
        return;
    }
    g_hash_table_steal(gpu->unreported, zone->handle);
    g_ptr_array_add(zone->context->reported, zone);
}

static void apply_to_zone(struct mp_gpu *gpu, const struct mp_note *note, uint64_t time_ns)
{
    struct zone *zone = g_hash_table_lookup(gpu->unreported, GUINT_TO_POINTER((uint32_t)note->values[0]));
    if (!zone && gpu->log->attaches)
        return;
    if (!zone || (zone->submit_end_ns && note->kind == MP_NOTE_GPU_END)) {
        report_misuse(gpu, "a GPU zone was ended or given its timestamps twice", time_ns);
        return;
    }
    if (!zone->submit_end_ns)
        end_zone(zone, time_ns);
    if (note->kind == MP_NOTE_GPU_TIMES)
        take_ticks(gpu, zone, note->values[1], note->values[2], time_ns);
    else if (note->kind == MP_NOTE_GPU_DROP)
        drop_zone(gpu, zone, "was dropped: too many were in flight, or its clock jumped or was destroyed",
                  time_ns);
}

static void finish_query(struct mp_gpu *gpu, const struct query *query, uint64_t time_ns)
{
    struct zone *zone = query->zone;
    if (--zone->awaited_queries == 0)
        take_ticks(gpu, zone, zone->start.ticks, zone->end.ticks, time_ns);
}

static void issue_query(struct mp_gpu *gpu, struct zone *zone, struct query *query, void *number,
                        uint64_t time_ns)
{
    const struct query *earlier = g_hash_table_lookup(zone->context->queries, number);
    if (earlier) {
        if (!earlier->zone->is_left_out)
            report_lost(gpu, earlier->zone->name, "had a query that was used again before its time came",
                        time_ns);
        earlier->zone->is_left_out = true;
        finish_query(gpu, earlier, time_ns);
    }
    query->zone = zone;
    g_hash_table_insert(zone->context->queries, number, query);
}

/* The thread's own, or else the latest of any thread. NULL if none is open. */
static struct zone *innermost_zone(const struct context *context, const struct mp_context_row *issuer)
{
    GQueue *own = g_hash_table_lookup(context->streams, stream_of_thread(issuer));
    if (own)
        return g_queue_peek_tail(own);
    struct zone *latest = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, context->streams);
    for (void *open; g_hash_table_iter_next(&iterator, NULL, &open);) {
        struct zone *zone = g_queue_peek_tail(open);
        latest = !latest || zone->id > latest->id ? zone : latest;
    }
    return latest;
}

static void apply_to_query(struct mp_gpu *gpu, const struct mp_context_row *issuer, struct context *context,
                           const struct mp_note *note, uint64_t time_ns)
{
    void *number = GSIZE_TO_POINTER(note->values[1]), *query;
    struct zone *zone;
    if (note->kind == MP_NOTE_GPU_QUERY_BEGIN) {
        const struct mp_zone_site *site = mp_name_zone_site(gpu->log->names, note->values[2]);
        zone = begin_zone(gpu, issuer, context,
                          (struct beginning){own_handle(gpu), NULL, site->name, site->color}, time_ns);
        if (!zone)
            return;
        zone->awaited_queries = 2;
        zone->is_left_out = note->values[3];
        issue_query(gpu, zone, &zone->start, number, time_ns);
    } else if (note->kind == MP_NOTE_GPU_QUERY_END && (zone = innermost_zone(context, issuer))) {
        end_zone(zone, time_ns);
        issue_query(gpu, zone, &zone->end, number, time_ns);
    } else if (note->kind == MP_NOTE_GPU_QUERY_END) {
        report_misuse(gpu, "a GPU zone was ended while none was open", time_ns);
    } else if (g_hash_table_steal_extended(context->queries, number, NULL, &query)) {
        ((struct query *)query)->ticks = note->values[2];
        finish_query(gpu, query, time_ns);
    } else {
        report_misuse(gpu, "a time was given for a GPU query that no zone awaits", time_ns);
    }
}

static void apply_to_context(struct mp_gpu *gpu, const struct mp_context_row *issuer,
                             const struct mp_note *note, uint64_t time_ns)
{
    uint64_t handle = note->values[note->kind == MP_NOTE_GPU_BEGIN];
    struct context *context = g_hash_table_lookup(gpu->contexts, GSIZE_TO_POINTER(handle));
    bool is_by_query = note->kind >= MP_NOTE_GPU_QUERY_BEGIN;
    if (!context && gpu->log->attaches) {
        mp_problem_about(gpu->log->problems, "gpu_zone_lost", time_ns,
                         "a GPU context is older than the attach, so its zones are not recorded");
    } else if (!context || (context->queries ? note->kind == MP_NOTE_GPU_BEGIN : is_by_query)) {
        report_misuse(gpu, "a GPU context was used that this process did not create", time_ns);
    } else if (is_by_query) {
        apply_to_query(gpu, issuer, context, note, time_ns);
    } else if (note->kind == MP_NOTE_GPU_BEGIN) {
        begin_zone(gpu, issuer, context,
                   (struct beginning){GUINT_TO_POINTER((uint32_t)note->values[0]),
                                      GSIZE_TO_POINTER(note->values[2]), note->text,
                                      (uint32_t)note->values[3]},
                   time_ns);
    } else if (note->kind == MP_NOTE_GPU_CALIBRATE) {
        calibrate(gpu, context, note->values, time_ns);
    } else {
        g_free(context->name);
        context->name = g_strdup(note->text);
        write_context(gpu, context);
    }
}

struct mp_gpu *mp_gpu_new(struct mp_gpu_log *log, uint32_t process_id)
{
    struct mp_gpu gpu = {log, process_id, g_hash_table_new_full(NULL, NULL, NULL, free_context),
                         g_hash_table_new_full(NULL, NULL, NULL, g_free), 0};
    return g_memdup2(&gpu, sizeof gpu);
}

void mp_gpu_apply(struct mp_gpu *gpu, const struct mp_context_row *issuer, const struct mp_note *note,
                  uint64_t time_ns)
{
    if (note->kind == MP_NOTE_GPU_CREATE)
        create_context(gpu, note, time_ns);
    else if (note->kind == MP_NOTE_GPU_END || note->kind == MP_NOTE_GPU_TIMES ||
             note->kind == MP_NOTE_GPU_DROP)
        apply_to_zone(gpu, note, time_ns);
    else
        apply_to_context(gpu, issuer, note, time_ns);
}

static void write_reported_before(struct mp_gpu *gpu, int64_t before_ns)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, gpu->contexts);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        struct context *context = value;
        if (context->reported->len && ((struct zone *)context->reported->pdata[0])->reported_ns < before_ns)
            write_reported(gpu, context);
    }
}

void mp_gpu_write(struct mp_gpu *gpu, uint64_t time_ns)
{
    write_reported_before(gpu, (int64_t)time_ns - MAX_WAIT_NS);
}

void mp_gpu_end(struct mp_gpu *gpu, uint64_t time_ns)
{
    write_reported_before(gpu, INT64_MAX);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, gpu->unreported);
    for (void *zone; g_hash_table_iter_next(&iterator, NULL, &zone);)
        if (!((struct zone *)zone)->is_left_out)
            report_lost(gpu, ((struct zone *)zone)->name, "had no timestamps when its process ended",
                        time_ns);
    g_hash_table_destroy(gpu->unreported);
    g_hash_table_destroy(gpu->contexts);
    g_free(gpu);
}
