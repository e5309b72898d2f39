#include "core/collector/intake/intake.h"

#include "core/collector/intake/plain_records.h"
#include "core/collector/intake/ring_trimming.h"
#include "core/collector/intake/tournament.h"
#include "core/store/hot.h"

/* A batch fits the first-level cache. */
enum { BATCH_EVENTS = 512, RELEASE_EVERY = 8 };

/* A ring that has had so many events in a row probably has more, and is read up to the next of any other. */
enum { STREAK_EVENTS = 8 };

/* The rings of that many threads would be most of the collector's size. */
enum { MANY_RINGS = 100, EVENTS_BETWEEN_UNMAPPINGS = 1 << 19 };

struct ordered_call {
    mp_ordered_call *call;
    void *data;
};

struct timed_call {
    struct ordered_call ordered;
    uint64_t stamp;
};

struct mp_intake {
    struct mp_ring_pass pass;
    mp_event_sink *sink;
    void *context;
    mp_other_source *other_source;
    void *other_context;
    GPtrArray *readers;
    GPtrArray *busy; /* the readers that have events */
    GArray *keys;    /* of the tournament among those */
    GArray *calls;
    GAsyncQueue *timed_calls;
    void (*find_rings)(void *context);
    void *finder_context;
    uint64_t horizon; /* the stamp up to which the latest pass read */
    size_t event_count, batch_count;
    size_t mapped_batches; /* batch_count when the rings were last unmapped */
    struct mp_ring_trimming trimming;
    struct mp_event batch[BATCH_EVENTS];
};

struct mp_intake *mp_intake_new(struct mp_timebase *timebase, struct mp_origins *origins, mp_event_sink *sink,
                                void *context)
{
    struct mp_intake *intake = g_new0(struct mp_intake, 1);
    intake->pass = (struct mp_ring_pass){
        .timebase = timebase, .origins = origins, .next = intake->batch, .end = intake->batch + BATCH_EVENTS};
    intake->horizon = mp_timebase_now(timebase);
    intake->sink = sink;
    intake->context = context;
    intake->readers = g_ptr_array_new();
    intake->busy = g_ptr_array_new();
    intake->keys = g_array_new(false, false, sizeof(int64_t));
    intake->calls = g_array_new(false, false, sizeof(struct ordered_call));
    intake->timed_calls = g_async_queue_new();
    return intake;
}

void mp_intake_add(struct mp_intake *intake, struct mp_ring_reader *reader)
{
    g_ptr_array_add(intake->readers, reader);
}

void mp_intake_remove(struct mp_intake *intake, struct mp_ring_reader *reader)
{
    g_ptr_array_remove_fast(intake->readers, reader);
}

static void deliver(struct mp_intake *intake)
{
    size_t count = (size_t)(intake->pass.next - intake->batch);
    intake->sink(intake->context, intake->batch, count);
    intake->event_count += count;
    intake->pass.next = intake->batch;
}

static uint64_t next_time(struct mp_intake *intake)
{
    return mp_timebase_next(intake->pass.timebase, intake->horizon);
}

void mp_intake_after_events(struct mp_intake *intake, mp_ordered_call *call, void *data)
{
    struct ordered_call ordered = {call, data};
    g_array_append_val(intake->calls, ordered);
}

static int compare_stamps(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    int64_t difference =
        (int64_t)(((const struct timed_call *)a)->stamp - ((const struct timed_call *)b)->stamp);
    return (difference > 0) - (difference < 0);
}

void mp_intake_at(struct mp_intake *intake, uint64_t stamp, mp_ordered_call *call, void *data)
{
    uint64_t now = mp_stamp(intake->pass.timebase->clock | MP_CLOCK_FENCED);
    struct timed_call timed = {{call, data}, (int64_t)(stamp - now) < 0 ? stamp : now};
    g_async_queue_push_sorted(intake->timed_calls, g_memdup2(&timed, sizeof timed), compare_stamps, NULL);
}

void mp_intake_at_this_moment(struct mp_intake *intake, mp_ordered_call *call, void *data)
{
    mp_intake_at(intake, mp_stamp(intake->pass.timebase->clock | MP_CLOCK_FENCED), call, data);
}

void mp_intake_set_ring_finder(struct mp_intake *intake, void (*find_rings)(void *context), void *context)
{
    intake->find_rings = find_rings;
    intake->finder_context = context;
}

static void unmap_if_many(struct mp_intake *intake)
{
    if (intake->readers->len < MANY_RINGS ||
        intake->batch_count - intake->mapped_batches < EVENTS_BETWEEN_UNMAPPINGS / BATCH_EVENTS)
        return;
    intake->mapped_batches = intake->batch_count;
    for (guint i = 0; i < intake->readers->len; i++)
        mp_ring_reader_unmap(intake->readers->pdata[i]);
}

/* Negative for an event that is not due yet. */
MP_INLINE int64_t age_of_next(const struct mp_intake *intake, const struct mp_ring_reader *reader)
{
    return (int64_t)(intake->horizon - reader->next_stamp) >> MP_STAMP_SHIFT;
}

/* Reads up to the next event of `rival`, which may be NULL. Returns the age of its own next one. */
static __attribute__((noinline)) int64_t read_streak(struct mp_intake *intake, struct mp_ring_reader *reader,
                                                     const struct mp_ring_reader *rival)
{
    /* The tournament cannot tell events apart that seem to be months old. */
    if (rival && age_of_next(intake, rival) > age_of_next(intake, reader))
        rival = reader;
    if (mp_ring_reader_read(reader, &intake->pass, rival ? rival->next_stamp : intake->horizon))
        return age_of_next(intake, reader);
    mp_ring_reader_release(reader);
    return -1;
}

static __attribute__((noinline)) void deliver_full_batch(struct mp_intake *intake,
                                                         struct mp_ring_reader *latest)
{
    if (++intake->batch_count % RELEASE_EVERY == 0)
        mp_ring_reader_release(latest);
    deliver(intake);
    unmap_if_many(intake);
}

MP_HOT static void merge(struct mp_intake *intake, struct mp_ring_reader **readers, size_t count)
{
    struct mp_tournament oldest = mp_tournament_begin(intake->keys, count);
    for (size_t i = 0; i < count; i++)
        mp_tournament_set(&oldest, i, age_of_next(intake, readers[i]));
    size_t streak = 0;
    for (ptrdiff_t winner, last = -1; (winner = mp_tournament_winner(oldest)) >= 0; last = winner) {
        struct mp_ring_reader *reader = readers[winner];
        streak = (streak + 1) & -(size_t)(winner == last);
        if (MP_LIKELY(streak < STREAK_EVENTS && mp_plain_read_one(reader, &intake->pass))) {
            mp_tournament_set(&oldest, winner, age_of_next(intake, reader));
        } else {
            ptrdiff_t rival = mp_tournament_runner_up(oldest, winner);
            mp_tournament_set(&oldest, winner,
                              read_streak(intake, reader, rival < 0 ? NULL : readers[rival]));
        }
        if (MP_UNLIKELY(intake->pass.next == intake->pass.end))
            deliver_full_batch(intake, reader);
    }
}

static void read_until(struct mp_intake *intake, uint64_t stamp)
{
    intake->horizon = stamp;
    struct mp_ring_reader **readers = (struct mp_ring_reader **)intake->readers->pdata;
    g_ptr_array_set_size(intake->busy, 0);
    for (guint i = 0; i < intake->readers->len; i++)
        if (mp_ring_reader_look(readers[i], &intake->pass))
            g_ptr_array_add(intake->busy, readers[i]);

    merge(intake, (struct mp_ring_reader **)intake->busy->pdata, intake->busy->len);
    deliver(intake);

    for (guint i = 0; i < intake->readers->len; i++) {
        struct mp_ring_reader *reader = readers[i];
        mp_ring_reader_release(reader);
        if (reader->corrupt && !reader->corruption_told) {
            reader->corruption_told = true;
            struct mp_event event = {next_time(intake), MP_EVENT_CORRUPT, .source = &reader->source};
            intake->sink(intake->context, &event, 1);
        }
    }
}

void mp_intake_set_other_source(struct mp_intake *intake, mp_other_source *source, void *context)
{
    intake->other_source = source;
    intake->other_context = context;
}

uint64_t mp_intake_read_to(struct mp_intake *intake, int64_t time_ns)
{
    read_until(intake, mp_timebase_stamp(intake->pass.timebase, time_ns));
    return next_time(intake);
}

static void run_call(struct mp_intake *intake, struct ordered_call ordered)
{
    next_time(intake);
    ordered.call(ordered.data, next_time(intake));
}

/* Reads up to the next timed call, runs that and returns true; or else reads up to now. */
static bool read_next_stretch(struct mp_intake *intake)
{
    uint64_t until = mp_timebase_now(intake->pass.timebase);
    /* Nothing may be looked at before the clock is read. */
    mp_counter_fence();
    g_autofree struct timed_call *timed = g_async_queue_try_pop(intake->timed_calls);
    if (timed)
        until = (int64_t)(timed->stamp - intake->horizon) > 0 ? timed->stamp : intake->horizon;
    if (intake->find_rings)
        intake->find_rings(intake->finder_context);
    if (intake->other_source)
        intake->other_source(intake->other_context, mp_timebase_ns(intake->pass.timebase, until));
    read_until(intake, until);
    if (timed)
        run_call(intake, timed->ordered);
    return timed != NULL;
}

void mp_intake_trim_idle_rings(struct mp_intake *intake, struct mp_control *control)
{
    mp_ring_trimming_poll(&intake->trimming, intake->readers, control);
}

size_t mp_intake_pass(struct mp_intake *intake)
{
    intake->event_count = 0;
    while (read_next_stretch(intake)) {
    }

    /* What these calls ask for in their turn belongs to the next pass. */
    guint due_count = intake->calls->len;
    for (guint i = 0; i < due_count; i++)
        run_call(intake, g_array_index(intake->calls, struct ordered_call, i));
    if (due_count)
        g_array_remove_range(intake->calls, 0, due_count);
    return intake->event_count;
}
