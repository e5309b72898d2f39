#include "core/collector/session/collector.h"

#include "core/collector/own_allocator.h"
#include "core/collector/session/brief_commits.h"
#include "core/collector/session/mailboxes.h"
#include "core/collector/session/survey.h"
#include "core/collector/system/processors.h"
#include "wire/futex.h"

enum {
    COMMIT_INTERVAL_NS = 400000000,
    /* Committing these at once keeps the log short, and little to do after the program has ended. */
    COMMIT_EVENTS = 1 << 20,
    BUSY_PASS_EVENTS = 4096, /* after fewer, a pause lets the cache lines stay with the program for a while */
    QUIET_PASS_EVENTS = 1024,
    SHORT_SLEEP_US = 250,
    LONG_SLEEP_US = 8000,
};

struct collector {
    struct mp_recording *recording;
    struct mp_process_watch *watch;
    struct mp_requests *requests;
    bool is_commit_due;
};

static void commit_or_finish(void *data, uint64_t time_ns)
{
    struct collector *collector = data;
    struct mp_recording *recording = collector->recording;
    if (recording->finished)
        return;
    if (mp_recording_damage(recording))
        mp_recording_finish(recording, mp_recording_damage(recording), time_ns);
    else if (mp_store_failure(recording->store))
        mp_recording_finish(recording, mp_store_failure(recording->store), time_ns);
    else if (mp_process_watch_is_over(collector->watch))
        mp_recording_finish(recording, NULL, time_ns);
    else
        collector->is_commit_due = !mp_recording_commit(recording, time_ns, false);
}

static void take_module_requests(void *data)
{
    const struct collector *collector = data;
    mp_mailboxes_take_module_requests(collector->watch, collector->requests);
}

void mp_collector_run(struct mp_recording *recording, struct mp_listener *listener,
                      struct mp_attachment *attachment, pid_t pid, const char *program)
{
    struct mp_control *control = recording->control;
    struct mp_process_watch *watch = mp_process_watch_new(recording, pid, program);
    struct mp_snapshots *snapshots = mp_snapshots_new(recording, watch);
    struct mp_stopping stopping = {recording, listener, watch, snapshots, .attachment = attachment};
    struct mp_requests *requests = mp_requests_new(&stopping);
    struct mp_survey *survey = mp_survey_new(recording);
    struct mp_brief_commits *brief_commits = mp_brief_commits_new(recording, pid);
    struct collector collector = {.recording = recording, .watch = watch, .requests = requests};
    recording->take_module_requests = take_module_requests;
    recording->context = &collector;
    mp_listener_open(listener, recording->members);
    uint64_t next_commit_ns = mp_monotonic_ns() + COMMIT_INTERVAL_NS, new_events = 0;
    for (long sleep_us = SHORT_SLEEP_US; !recording->finished;) {
        mp_mailboxes_poll(recording->members, listener, watch, requests);

        uint64_t now_ns = mp_monotonic_ns();
        mp_survey_poll(survey, now_ns);
        mp_snapshots_poll(snapshots, now_ns);
        mp_stopping_poll(&stopping);
        if (now_ns >= next_commit_ns || new_events >= COMMIT_EVENTS ||
            mp_store_needs_commit(recording->store) || mp_recording_damage(recording) ||
            mp_process_watch_is_over(watch)) {
            next_commit_ns = now_ns + COMMIT_INTERVAL_NS;
            new_events = 0;
            mp_process_watch_check_images(watch);
            mp_own_allocator_decay();
            collector.is_commit_due = true;
        }
        if (collector.is_commit_due)
            mp_intake_after_events(recording->intake, commit_or_finish, &collector);
        long most_sleep_us = brief_commits ? mp_brief_commits_poll(brief_commits, now_ns) : LONG_SLEEP_US;

        size_t event_count = mp_recording_pass(recording);
        new_events += event_count;
        sleep_us = CLAMP(event_count < QUIET_PASS_EVENTS ? 2 * sleep_us : sleep_us / 2, SHORT_SLEEP_US,
                         LONG_SLEEP_US);
        /* The doorbell stays rung while we are busy, so that ringing it costs the program no system call. */
        if (event_count < BUSY_PASS_EVENTS && !recording->finished &&
            !atomic_exchange(&control->doorbell, 0)) {
            mp_futex_wait(&control->doorbell, 0, MIN(sleep_us, most_sleep_us));
            /* The kernel often wakes us where the program runs, time after time, while other processors idle.
             */
            mp_leave_processor(atomic_exchange(&control->busy_processor, 0) - 1);
        }
    }
    mp_stopping_end(&stopping);
}
