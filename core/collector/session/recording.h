/* The way from the rings to the file: its parts, its commits and its end. */
#ifndef MP_SESSION_RECORDING_H
#define MP_SESSION_RECORDING_H

#include "core/base/worker.h"
#include "core/collector/cpu/sampler.h"
#include "core/collector/intake/members.h"
#include "wire/control.h"

struct mp_recording {
    struct mp_control *control;
    struct mp_options options;
    struct mp_timebase timebase;

    struct mp_modules *modules;
    struct mp_resolver *resolver;
    struct mp_stack_tree *tree;
    struct mp_site_stacks *stacks;
    struct mp_intake *intake;
    struct mp_members *members;
    struct mp_problems *problems;
    struct mp_ledger *ledger;
    struct mp_sampler *sampler; /* NULL unless the CPU is sampled */
    struct mp_store *store;
    struct mp_provisional *provisional; /* NULL unless such totals are in the capture */

    struct mp_worker *file_reader; /* the program waits for its jobs */
    struct mp_worker *surveyor;
    struct mp_relay *scans;

    /* Called in mid-pass, when a process waits to hear of a module. */
    void (*take_module_requests)(void *context);
    void *context;

    uint64_t names_late_ns; /* when a wait for names last ran out; 0 if none has since they caught up */
    bool has_uncommitted_events;
    bool finished;
};

/* Creates the capture. `program` and `pid` are those of the first process. NULL on failure. */
struct mp_recording *mp_recording_open(struct mp_control *control, const struct mp_options *options,
                                       const char *program, pid_t pid, GError **error);

/* Reads and applies all events so far, and runs the ordered calls. Returns how much there was to do. */
size_t mp_recording_pass(struct mp_recording *recording);

/* NULL, or why the memory that the program shares with us can no longer be read. */
const char *mp_recording_damage(const struct mp_recording *recording);

/* Has the processes write no more events. Any thread may call it. */
void mp_recording_take_no_more(struct mp_recording *recording);

/* The rest is for ordered calls. */

/*
 * Gives the resolver at most `limit_us` to name all addresses, and then lets the levels catch up. False if
 * that is not enough. While debug information takes long to read, it does not wait each time.
 */
bool mp_recording_catch_up(struct mp_recording *recording, int64_t limit_us, uint64_t time_ns);

/* False, with nothing done, if names are still missing. */
bool mp_recording_commit(struct mp_recording *recording, uint64_t time_ns, bool thorough);

/* One of many a second. If `cannot_wait`, provisional names stand in for missing ones. */
bool mp_recording_commit_briefly(struct mp_recording *recording, uint64_t time_ns, bool cannot_wait);

/* Waits for all names. `failure` is NULL, or why recording stops early. */
void mp_recording_finish(struct mp_recording *recording, const char *failure, uint64_t time_ns);

#endif
