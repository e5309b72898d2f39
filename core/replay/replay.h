/*
 * Yields every change to what is held, from the event tier, in the order in which the collector counted them.
 *
 *     struct mp_replay_request request = {.from_ns = from_ns, .to_ns = to_ns};
 *     struct mp_replay *replay = mp_replay_start(events, &request);
 *     for (const struct mp_replay_event *event; (event = mp_replay_next(replay));) {
 *         if (event->was_chosen)
 *             held -= event->block.weight.bytes;
 *         if (event->is_chosen)
 *             held += event->block.weight.bytes;
 *     }
 *     return mp_replay_finish(replay, error);
 *
 * Changes of one time come in this order: frees, allocations by id, moves and handovers, ends of processes.
 * So a realloc is a free and then an allocation. Memory follows the number of blocks that are held at once.
 */
#ifndef MP_REPLAY_REPLAY_H
#define MP_REPLAY_REPLAY_H

#include "core/store/estimate.h"
#include "core/store/scan.h"

/* Asked once for each id that is met, and before any event names it. It may run SQL. */
typedef bool mp_replay_choice_function(void *data, uint32_t id);

struct mp_replay_request {
    /*
     * First come the blocks that were allocated before from_ns and that live_at(from_ns) has, as it has them.
     * Then come the other changes before to_ns, which is MP_NEVER_NS for all.
     */
    uint64_t from_ns, to_ns;

    /* A block is chosen while its account, its allocating thread and its holder all are. NULL chooses all. */
    mp_replay_choice_function *chooses_account, *chooses_thread, *chooses_process;
    void *data;

    /* Leaves out the MP_REPLAY_HELD events, so that a narrow window costs little however much is held. */
    bool only_changes;

    /* Saves time, and may leave out each block's thread, holder, frame and zone. */
    bool only_accounts;
};

enum mp_replay_kind {
    MP_REPLAY_HELD, /* at from_ns, which is its time */
    MP_REPLAY_ALLOCATION,
    MP_REPLAY_FREE,
    MP_REPLAY_MOVE,
    MP_REPLAY_HANDOVER,
    MP_REPLAY_PROCESS_END, /* for each block that it left, at end_ns, unless the capture ends with it */
};

struct mp_held_block {
    uint64_t id, size;
    struct mp_estimate weight; /* what it stands for: itself, or more under --sample */
    uint64_t frame, zone_id;   /* of its allocation, as is the thread */
    uint32_t thread_id, account_id, process_id;
};

struct mp_replay_event {
    enum mp_replay_kind kind;
    uint64_t time_ns;
    struct mp_held_block block; /* after a move or a handover: with its new account or holder */
    uint32_t previous_id;       /* the account before a move, or the process before a handover */
    uint32_t mover_thread_id;   /* the thread that made a move */
    uint64_t mover_frame;       /* and its frame then */
    bool is_prompt;             /* a move of the latest block that its thread had allocated */
    bool was_chosen, is_chosen; /* whether it is held and chosen, before and after; at least one is true */
};

struct mp_replay;

/* It sees one snapshot of a running capture, as a scan does. */
struct mp_replay *mp_replay_start(struct mp_events *events, const struct mp_replay_request *request);

/* Valid until the next call. NULL at the end, and after an error. */
const struct mp_replay_event *mp_replay_next(struct mp_replay *replay);

/* Frees the replay, at any point. False if it failed. */
bool mp_replay_finish(struct mp_replay *replay, GError **error);

#endif
