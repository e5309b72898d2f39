/* The collector's main loop, and the parts that it ties together. */
#ifndef MP_COLLECTOR_COLLECTOR_H
#define MP_COLLECTOR_COLLECTOR_H

#include "core/collector/intake/intake.h"
#include "core/collector/ledger/ledger.h"

struct mp_collector {
    struct mp_control *control;
    int control_id;
    struct mp_options options;
    struct mp_timebase timebase;
    struct mp_store *store;
    struct mp_modules *modules;
    struct mp_origins *origins;
    struct mp_intake *intake;
    struct mp_ledger *ledger;
    struct mp_tree *tree;
    struct mp_requests *requests;
    struct mp_survey *survey;
    struct mp_sampler *sampler; /* NULL unless the CPU is sampled */

    GArray *after_pass;
    uint64_t shim_lost_events; /* as far as the ledger knows of them */
    bool finished;
};

/* Creates the capture. */
bool mp_collector_open(struct mp_collector *collector, const char *program, const char *pid, GError **error);

/* Returns when the capture is finished. */
void mp_collector_run(struct mp_collector *collector);

/* Has `call` run once every event that is in the rings now has been applied. Not from such a call. */
void mp_collector_after_events(struct mp_collector *collector, mp_ordered_call *call, void *data);

/* These are for ordered calls. */
void mp_collector_commit(struct mp_collector *collector, uint64_t time_ns, bool thorough);

/* `failure` is NULL, or why recording stops early. */
void mp_collector_finish(struct mp_collector *collector, const char *failure, uint64_t time_ns);

#endif
