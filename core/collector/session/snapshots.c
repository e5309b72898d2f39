/*
 * A *round* is the snapshots that one request or trigger asks for. They are taken one after another, and each
 * waits until its process has no other under way, so that copies do not pile up.
 */
#include "core/collector/session/snapshots.h"

#include <string.h>

#include "core/collector/ledger/inheritance.h"
#include "core/collector/session/snapshot_job.h"

enum { HEAP_CHECK_INTERVAL_NS = 1000000, MAX_OWN_SNAPSHOTS = 4, MAX_DYING_S = 300 };

struct snapshot_target {
    struct mp_pause_lock lock;
    pid_t pid;
    GQueue waiting; /* rounds */
    int job_count;
};

struct snapshot_round {
    struct mp_snapshots *snapshots;
    char *name;
    const char *cause;
    struct mp_request *command, *asker; /* either may be NULL */
    bool may_stop_long;
    GArray *processes; /* their ids; the last is the one whose turn it is */
    char *failure;     /* the latest */
    uint32_t taken_count;
};

struct mp_snapshots {
    struct mp_recording *recording;
    struct mp_process_watch *watch;
    GHashTable *targets;    /* by process id, while a round is at it */
    GHashTable *thresholds; /* by process id: the heap's bytes at which its next one is due */
    struct snapshot_round *timed_round;
    uint64_t next_timed_ns, next_heap_check_ns, last_signal_ns;
    uint32_t unnamed_count;
};

struct mp_snapshots *mp_snapshots_new(struct mp_recording *recording, struct mp_process_watch *watch)
{
    struct mp_snapshots snapshots = {.recording = recording,
                                     .watch = watch,
                                     .targets = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                     .thresholds = g_hash_table_new(NULL, NULL),
                                     .next_timed_ns =
                                         mp_monotonic_ns() + recording->options.snapshot_every_ns};
    return g_memdup2(&snapshots, sizeof snapshots);
}

static struct snapshot_round *new_round(struct mp_snapshots *snapshots, const char *name, const char *cause)
{
    struct snapshot_round round = {.snapshots = snapshots,
                                   .name = *name ? g_utf8_make_valid(name, -1)
                                                 : g_strdup_printf("snapshot-%u", ++snapshots->unnamed_count),
                                   .cause = cause,
                                   .may_stop_long = snapshots->recording->options.long_stop,
                                   .processes = g_array_new(false, false, sizeof(uint32_t))};
    return g_memdup2(&round, sizeof round);
}

static void end_round(struct snapshot_round *round)
{
    if (round->snapshots->timed_round == round)
        round->snapshots->timed_round = NULL;
    if (round->command) {
        const char *failure = round->failure ? round->failure : "no such process is running";
        mp_request_answer(round->command, round->taken_count, round->taken_count ? round->name : failure);
    }
    g_array_unref(round->processes);
    g_free(round->name);
    g_free(round->failure);
    g_free(round);
}

static uint32_t present_process(const struct snapshot_round *round)
{
    return g_array_index(round->processes, uint32_t, round->processes->len - 1);
}

static struct snapshot_target *present_target(const struct snapshot_round *round)
{
    return g_hash_table_lookup(round->snapshots->targets, GUINT_TO_POINTER(present_process(round)));
}

static void note_job_finished(void *data, const char *failure);

static void start_in_order(void *data, uint64_t time_ns)
{
    struct snapshot_round *round = data;
    if (round->command && !round->command->body.snapshot.start_ns)
        round->command->body.snapshot.start_ns = time_ns;
    bool is_for_stop = round->command && round->command->body.snapshot.is_for_stop;
    const struct mp_snapshot_wish wish = {.process = present_process(round),
                                          .name = round->name,
                                          .cause = round->cause,
                                          .lock = &present_target(round)->lock,
                                          .may_stop_long = round->may_stop_long,
                                          .is_for_stop = is_for_stop,
                                          .ends_recording = is_for_stop && round->processes->len == 1,
                                          .asker = round->asker,
                                          .finished = note_job_finished,
                                          .context = round};
    mp_snapshot_job_start(round->snapshots->recording, round->snapshots->watch, &wish, time_ns);
}

static void start_job(struct snapshot_round *round)
{
    present_target(round)->job_count++;
    mp_intake_after_events(round->snapshots->recording->intake, start_in_order, round);
}

/* A program that asks is kept waiting only if it asks faster than scans can follow, and never as it dies. */
static bool may_start(const struct snapshot_round *round)
{
    int job_count = present_target(round)->job_count;
    if (!round->asker)
        return job_count == 0;
    return job_count < MAX_OWN_SNAPSHOTS || round->asker->body.kind == MP_REQUEST_FATAL_SIGNAL;
}

static void advance(struct snapshot_round *round)
{
    struct mp_snapshots *snapshots = round->snapshots;
    if (!round->processes->len || (snapshots->recording->finished && !round->asker)) {
        end_round(round);
        return;
    }
    struct snapshot_target *target = present_target(round);
    if (!target) {
        const struct mp_image *image = mp_process_watch_image(snapshots->watch, present_process(round));
        target = g_new0(struct snapshot_target, 1);
        target->pid = image ? image->pid : 0;
        g_hash_table_insert(snapshots->targets, GUINT_TO_POINTER(present_process(round)), target);
    }
    if (may_start(round))
        start_job(round);
    else
        g_queue_push_nth(&target->waiting, round, round->asker ? 0 : -1);
}

static void note_job_finished(void *data, const char *failure)
{
    struct snapshot_round *round = data;
    struct snapshot_target *target = present_target(round);
    round->taken_count += !failure;
    if (failure) {
        g_free(round->failure);
        round->failure = g_strdup(failure);
    }
    target->job_count--;
    if (target->waiting.length && may_start(g_queue_peek_head(&target->waiting)))
        start_job(g_queue_pop_head(&target->waiting));
    /* After the recording has finished, a freezing thread may still use the lock. */
    if (!target->job_count && !round->snapshots->recording->finished)
        g_hash_table_remove(round->snapshots->targets, GUINT_TO_POINTER(present_process(round)));
    g_array_set_size(round->processes, round->processes->len - 1);
    advance(round);
}

static void add_process(struct mp_image *image, void *data)
{
    struct snapshot_round *round = data;
    if (image->member && !image->over)
        g_array_append_val(round->processes, image->process->identity.id);
}

static int compare_later_first(const void *a, const void *b)
{
    return (*(const uint32_t *)a < *(const uint32_t *)b) - (*(const uint32_t *)a > *(const uint32_t *)b);
}

/* `ids` are apart by commas. NULL stands for all. */
static void begin_round(struct snapshot_round *round, const char *ids)
{
    g_auto(GStrv) chosen = g_strsplit(ids ? ids : "", ",", -1);
    if (!ids)
        mp_process_watch_each_image(round->snapshots->watch, add_process, round);
    for (char **id = chosen; *id; id++) {
        struct mp_image *image =
            mp_process_watch_image(round->snapshots->watch, (uint32_t)g_ascii_strtoull(*id, NULL, 10));
        if (image)
            add_process(image, round);
    }
    g_array_sort(round->processes, compare_later_first);
    advance(round);
}

static void take_command(struct mp_snapshots *snapshots, struct mp_request *request)
{
    g_auto(GStrv) lines = g_strsplit(request->text, "\n", 2);
    struct snapshot_round *round = new_round(snapshots, lines[0] ? lines[0] : "",
                                             request->body.snapshot.is_for_stop ? "stop" : "command");
    round->command = request;
    round->may_stop_long |= request->body.snapshot.long_stop != 0;
    request->body.snapshot.start_ns = 0;
    begin_round(round, lines[0] ? lines[1] : NULL);
}

void mp_snapshots_take(struct mp_snapshots *snapshots, struct mp_request *request)
{
    if (request->body.kind == MP_REQUEST_SNAPSHOT) {
        take_command(snapshots, request);
        return;
    }
    bool is_dying = request->body.kind == MP_REQUEST_FATAL_SIGNAL;
    const struct mp_image *image = mp_process_watch_image(snapshots->watch, request->body.process);
    if (is_dying && image) {
        image->process->inheritance->is_dying = true;
        snapshots->last_signal_ns = mp_monotonic_ns();
    }
    const char *abbreviation = is_dying ? sigabbrev_np(request->body.exit.code) : NULL;
    g_autofree char *signal = abbreviation ? g_strconcat("SIG", abbreviation, NULL) : NULL;
    struct snapshot_round *round =
        new_round(snapshots, signal ? signal : request->text, is_dying ? "signal" : "api");
    round->asker = request;
    g_array_append_val(round->processes, request->body.process);
    advance(round);
}

bool mp_snapshots_are_last(const struct mp_snapshots *snapshots)
{
    const GPtrArray *running = mp_processes_running(mp_ledger_processes(snapshots->recording->ledger));
    for (guint i = 0; i < running->len; i++)
        if (!((const struct mp_process *)running->pdata[i])->inheritance->is_dying)
            return false;
    /* One that is stopped on its way out may never end. */
    return running->len && snapshots->last_signal_ns &&
           (mp_monotonic_ns() - snapshots->last_signal_ns) / 1000000000 < MAX_DYING_S;
}

struct heap_check {
    struct mp_snapshots *snapshots;
    GHashTable *earlier_thresholds;
};

static void check_heap(struct mp_image *image, void *data)
{
    const struct heap_check *check = data;
    struct mp_snapshots *snapshots = check->snapshots;
    void *id = GUINT_TO_POINTER(image->process->identity.id);
    uint64_t threshold = GPOINTER_TO_SIZE(g_hash_table_lookup(check->earlier_thresholds, id));
    uint64_t next = threshold ? threshold : snapshots->recording->options.snapshot_above_bytes;
    uint64_t heap_bytes = (uint64_t)MAX(image->process->held.bytes, 0);
    if (heap_bytes > next && !image->over && !g_hash_table_contains(snapshots->targets, id)) {
        for (threshold = next; threshold < heap_bytes;)
            threshold += threshold / 4 + 1;
        struct snapshot_round *round = new_round(snapshots, "", "above");
        add_process(image, round);
        advance(round);
    }
    if (threshold)
        g_hash_table_insert(snapshots->thresholds, id, GSIZE_TO_POINTER(threshold));
}

static void watch_pause(void *id G_GNUC_UNUSED, void *data, void *unused G_GNUC_UNUSED)
{
    const struct snapshot_target *target = data;
    mp_pause_watch(&target->lock, target->pid);
}

void mp_snapshots_poll(struct mp_snapshots *snapshots, uint64_t now_ns)
{
    const struct mp_options *options = &snapshots->recording->options;
    g_hash_table_foreach(snapshots->targets, watch_pause, NULL);
    if (options->snapshot_every_ns && now_ns >= snapshots->next_timed_ns && !snapshots->timed_round) {
        /* Those that fell due during a slow one are left out. */
        snapshots->next_timed_ns = now_ns + options->snapshot_every_ns -
                                   (now_ns - snapshots->next_timed_ns) % options->snapshot_every_ns;
        snapshots->timed_round = new_round(snapshots, "", "every");
        begin_round(snapshots->timed_round, NULL);
    }
    if (options->snapshot_above_bytes && now_ns >= snapshots->next_heap_check_ns) {
        snapshots->next_heap_check_ns = now_ns + HEAP_CHECK_INTERVAL_NS;
        /* A new table drops the processes that have ended. */
        struct heap_check check = {snapshots, snapshots->thresholds};
        snapshots->thresholds = g_hash_table_new(NULL, NULL);
        mp_process_watch_each_image(snapshots->watch, check_heap, &check);
        g_hash_table_unref(check.earlier_thresholds);
    }
}
