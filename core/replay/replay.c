/*
 * Allocations come from a scan, in order of time. Each block then waits in a queue for the next thing that
 * happens to it, and the two streams are merged by key.
 */
#include "core/replay/replay.h"

#include <string.h>

#include "core/replay/choice.h"
#include "core/replay/timing_wheel.h"

/* A key is a time with one of these below it, which orders the changes of that time. */
enum rank { RANK_FREE, RANK_ALLOCATION, RANK_TRANSFER, RANK_PROCESS_END, RANKS };

#define NO_KEY UINT64_MAX

/* The rest of the life of a block that still has to be moved or handed over. */
struct future {
    uint64_t end_key;
    uint32_t next, count;
    struct mp_transfer transfers[];
};

struct waiting_block {
    struct mp_held_block block;
    struct future *future; /* NULL if only its end is left, and then the block is chosen */
};

struct mp_replay {
    struct mp_replay_event event;
    struct mp_replay_request request;
    struct mp_statements statements;
    uint64_t sample_bytes;
    struct mp_choice accounts, threads, processes, tracked_accounts;

    struct mp_scan *scan;
    const uint32_t *next_row, *end_row;
    const uint64_t *columns[MP_ALLOCATION_COLUMNS];
    const struct mp_history *history;
    uint64_t row_key; /* of the next allocation; 0 for a block held at the start, and NO_KEY after the last */

    /* Most blocks end before anything else happens. Such a block stays in `event`, and this is its end. */
    uint64_t imminent_key;

    struct mp_timing_wheel queue;
    struct waiting_block *waiting; /* by the queue's slot */
    size_t waiting_capacity;
};

static uint64_t key_of(uint64_t time_ns, enum rank rank)
{
    return MIN(time_ns, NO_KEY / RANKS - 1) * RANKS + rank;
}

static bool is_tracked(void *data, uint32_t account_id)
{
    struct mp_statements *statements = data;
    return mp_statements_run(
        statements,
        MP_BIND(statements,
                "SELECT s.tracked FROM accounts a JOIN site_totals s ON s.id = a.site_id WHERE a.id = ?",
                account_id));
}

static bool is_chosen(struct mp_replay *replay, const struct mp_held_block *block)
{
    /* The account is asked first, so that the caller has met every account that an event names. */
    return mp_choice_has(&replay->accounts, block->account_id) &&
           (replay->request.only_accounts || (mp_choice_has(&replay->threads, block->thread_id) &&
                                              mp_choice_has(&replay->processes, block->process_id)));
}

static void read_columns(struct mp_replay *replay, const int *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        replay->columns[columns[i]] = mp_scan_column(replay->scan, columns[i]);
}

static bool next_chunk(struct mp_replay *replay)
{
    static const int always[] = {MP_ALLOCATION_ID,      MP_ALLOCATION_SIZE,   MP_ALLOCATION_ALLOC_NS,
                                 MP_ALLOCATION_FREE_NS, MP_ALLOCATION_END_NS, MP_ALLOCATION_FIRST_ACCOUNT_ID};
    static const int details[] = {MP_ALLOCATION_THREAD_ID, MP_ALLOCATION_FIRST_PROCESS_ID,
                                  MP_ALLOCATION_FRAME, MP_ALLOCATION_ZONE_ID};
    struct mp_selection found;
    if (replay->statements.error || !mp_scan_next(replay->scan, &found))
        return false;
    replay->next_row = found.rows;
    replay->end_row = found.rows + found.count;
    read_columns(replay, always, G_N_ELEMENTS(always));
    if (!replay->request.only_accounts)
        read_columns(replay, details, G_N_ELEMENTS(details));
    replay->history = mp_scan_history(replay->scan);
    return !mp_scan_error(replay->scan);
}

static inline void look_at_next_row(struct mp_replay *replay)
{
    if (G_UNLIKELY(replay->next_row == replay->end_row) && !next_chunk(replay)) {
        replay->row_key = NO_KEY;
        return;
    }
    uint64_t alloc_ns = replay->columns[MP_ALLOCATION_ALLOC_NS][*replay->next_row];
    replay->row_key = alloc_ns < replay->request.from_ns ? 0 : key_of(alloc_ns, RANK_ALLOCATION);
}

static void read_block(struct mp_replay *replay, uint32_t row, struct mp_held_block *block)
{
    const uint64_t *const *columns = replay->columns;
    block->id = columns[MP_ALLOCATION_ID][row];
    block->size = columns[MP_ALLOCATION_SIZE][row];
    block->account_id = columns[MP_ALLOCATION_FIRST_ACCOUNT_ID][row];
    block->weight = (struct mp_estimate){.count = 1, .bytes = block->size};
    if (G_UNLIKELY(replay->sample_bytes) && !mp_choice_has(&replay->tracked_accounts, block->account_id))
        block->weight = mp_estimate_block(replay->sample_bytes, block->id, block->size);
    if (!replay->request.only_accounts) {
        block->thread_id = columns[MP_ALLOCATION_THREAD_ID][row];
        block->process_id = columns[MP_ALLOCATION_FIRST_PROCESS_ID][row];
        block->frame = columns[MP_ALLOCATION_FRAME][row];
        block->zone_id = columns[MP_ALLOCATION_ZONE_ID][row];
    }
}

/* NO_KEY if it outlives the window. A block is still held at its process's end_ns, so END_NS is one more. */
static uint64_t end_key_of(const struct mp_replay *replay, uint32_t row)
{
    uint64_t end_ns = replay->columns[MP_ALLOCATION_END_NS][row];
    if (G_LIKELY(end_ns == replay->columns[MP_ALLOCATION_FREE_NS][row]))
        return end_ns < replay->request.to_ns ? key_of(end_ns, RANK_FREE) : NO_KEY;
    return end_ns <= replay->request.to_ns ? key_of(end_ns - 1, RANK_PROCESS_END) : NO_KEY;
}

/* Gives the account or the process that the block had before. */
static uint32_t apply_transfer(struct mp_held_block *block, const struct mp_transfer *transfer)
{
    uint32_t *id = transfer->is_handover ? &block->process_id : &block->account_id, previous_id = *id;
    *id = transfer->to_id;
    return previous_id;
}

/* Applies what happened to a block that is held at the start. NULL if it has no transfer in the window. */
static struct future *read_future(const struct mp_replay *replay, struct mp_held_block *block,
                                  bool is_held_at_start, uint64_t end_key)
{
    const struct mp_transfer *end, *first = mp_history_of(replay->history, block->id, &end);
    while (is_held_at_start && first != end && first->time_ns <= replay->request.from_ns)
        apply_transfer(block, first++);
    while (first != end && end[-1].time_ns >= replay->request.to_ns)
        end--;
    if (first == end)
        return NULL;
    struct future *future = g_malloc(sizeof *future + (end - first) * sizeof *first);
    *future = (struct future){.end_key = end_key, .count = end - first};
    memcpy(future->transfers, first, (end - first) * sizeof *first);
    return future;
}

/* Makes the block of the current event wait for that key. */
static inline void enqueue(struct mp_replay *replay, uint64_t key, struct future *future)
{
    size_t slot = mp_timing_wheel_push(&replay->queue, key);
    if (G_UNLIKELY(slot >= replay->waiting_capacity)) {
        replay->waiting_capacity = replay->queue.capacity;
        replay->waiting = g_renew(struct waiting_block, replay->waiting, replay->waiting_capacity);
        replay->queue.elements = replay->waiting;
        replay->queue.element_bytes = sizeof *replay->waiting;
    }
    replay->waiting[slot].block = replay->event.block;
    replay->waiting[slot].future = future;
}

static void await_transfer(struct mp_replay *replay, struct future *future)
{
    enqueue(replay, key_of(future->transfers[future->next].time_ns, RANK_TRANSFER), future);
}

static inline void await_end(struct mp_replay *replay, uint64_t end_key)
{
    if (end_key < replay->row_key && end_key < replay->queue.least_key)
        replay->imminent_key = end_key;
    else if (end_key != NO_KEY)
        enqueue(replay, end_key, NULL);
}

/* These fill in the event, and say whether it concerns the caller. */

static inline bool take_row(struct mp_replay *replay)
{
    struct mp_replay_event *event = &replay->event;
    uint32_t row = *replay->next_row++;
    bool is_held_at_start = replay->row_key == 0;
    event->kind = is_held_at_start ? MP_REPLAY_HELD : MP_REPLAY_ALLOCATION;
    event->time_ns = is_held_at_start ? replay->request.from_ns : replay->row_key / RANKS;
    read_block(replay, row, &event->block);
    uint64_t end_key = end_key_of(replay, row);
    struct future *future =
        G_UNLIKELY(replay->history) ? read_future(replay, &event->block, is_held_at_start, end_key) : NULL;
    event->was_chosen = false;
    event->is_chosen = is_chosen(replay, &event->block);

    look_at_next_row(replay);
    if (G_UNLIKELY(future))
        await_transfer(replay, future);
    else if (event->is_chosen)
        await_end(replay, end_key);
    return event->is_chosen && !(is_held_at_start && replay->request.only_changes);
}

static inline bool take_end(struct mp_replay *replay, uint64_t key)
{
    struct mp_replay_event *event = &replay->event;
    event->kind = key % RANKS == RANK_FREE ? MP_REPLAY_FREE : MP_REPLAY_PROCESS_END;
    event->time_ns = key / RANKS;
    event->was_chosen = true;
    event->is_chosen = false;
    return true;
}

static bool take_transfer(struct mp_replay *replay, struct future *future)
{
    struct mp_replay_event *event = &replay->event;
    const struct mp_transfer *transfer = &future->transfers[future->next++];
    event->kind = transfer->is_handover ? MP_REPLAY_HANDOVER : MP_REPLAY_MOVE;
    event->time_ns = transfer->time_ns;
    event->mover_thread_id = transfer->thread_id;
    event->mover_frame = transfer->frame;
    event->is_prompt = transfer->is_prompt;
    event->was_chosen = is_chosen(replay, &event->block);
    event->previous_id = apply_transfer(&event->block, transfer);
    event->is_chosen = is_chosen(replay, &event->block);

    if (future->next < future->count) {
        await_transfer(replay, future);
    } else {
        if (event->is_chosen)
            await_end(replay, future->end_key);
        g_free(future);
    }
    return event->was_chosen || event->is_chosen;
}

static inline bool take_waiting(struct mp_replay *replay, const struct waiting_block *waiting, uint64_t key)
{
    replay->event.block = waiting->block;
    struct future *future = waiting->future;
    return G_UNLIKELY(future) ? take_transfer(replay, future) : take_end(replay, key);
}

static bool has_failed(const struct mp_replay *replay)
{
    return replay->statements.error || mp_scan_error(replay->scan);
}

const struct mp_replay_event *mp_replay_next(struct mp_replay *replay)
{
    for (bool concerns_caller = false; !concerns_caller;) {
        if (replay->imminent_key != NO_KEY) {
            take_end(replay, replay->imminent_key);
            replay->imminent_key = NO_KEY;
            break;
        }
        if (G_UNLIKELY(replay->row_key == NO_KEY) && has_failed(replay))
            return NULL;
        uint64_t key;
        size_t slot = replay->queue.least_key < replay->row_key
                          ? mp_timing_wheel_pop(&replay->queue, replay->row_key, &key)
                          : 0;
        if (slot)
            concerns_caller = take_waiting(replay, &replay->waiting[slot], key);
        else if (replay->row_key != NO_KEY)
            concerns_caller = take_row(replay);
        else
            return NULL;
    }
    return G_UNLIKELY(replay->statements.error) ? NULL : &replay->event;
}

static struct mp_scan *scan_window(struct mp_events *events, const struct mp_replay_request *request)
{
    uint64_t from_ns = request->from_ns, to_ns = request->to_ns;
    struct mp_filter filter = mp_filter_all();
    filter.is_read_once = !request->only_changes;
    if (request->only_changes)
        filter.changing_ns = (struct mp_range){from_ns, to_ns};
    if (from_ns < to_ns)
        mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, 0, to_ns - 1);
    else
        mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, 1, 0);
    /* No block ends at time 0, and without a condition no row has to be tested. */
    if (from_ns > 0)
        mp_filter_narrow(&filter, MP_ALLOCATION_END_NS, from_ns + 1, UINT64_MAX);
    return mp_scan_allocations(events, &filter);
}

struct mp_replay *mp_replay_start(struct mp_events *events, const struct mp_replay_request *request)
{
    static const char last_account[] = "SELECT max(id) FROM accounts";
    struct mp_replay *replay = g_new0(struct mp_replay, 1);
    replay->request = *request;
    replay->request.to_ns = MIN(request->to_ns, MP_NEVER_NS);
    replay->request.only_accounts &= !request->chooses_thread && !request->chooses_process;
    replay->imminent_key = NO_KEY;
    mp_timing_wheel_init(&replay->queue);

    /* The scan comes first, since it holds the snapshot. */
    replay->scan = scan_window(events, &replay->request);
    struct mp_statements *statements = &replay->statements;
    mp_statements_init(statements, mp_events_db(events));
    replay->sample_bytes = mp_statements_run_sql(statements, "SELECT max(sample_bytes, 0) FROM capture_info");
    mp_choice_init(&replay->accounts, statements, last_account, request->chooses_account, request->data);
    mp_choice_init(&replay->tracked_accounts, statements, last_account, is_tracked, statements);
    mp_choice_init(&replay->threads, statements, "SELECT max(id) FROM threads", request->chooses_thread,
                   request->data);
    mp_choice_init(&replay->processes, statements, "SELECT max(id) FROM processes", request->chooses_process,
                   request->data);
    look_at_next_row(replay);
    return replay;
}

bool mp_replay_finish(struct mp_replay *replay, GError **error)
{
    uint64_t key;
    for (size_t slot; (slot = mp_timing_wheel_pop(&replay->queue, NO_KEY, &key));)
        g_free(replay->waiting[slot].future);
    g_free(replay->waiting);
    mp_timing_wheel_clear(&replay->queue);
    mp_choice_clear(&replay->accounts);
    mp_choice_clear(&replay->tracked_accounts);
    mp_choice_clear(&replay->threads);
    mp_choice_clear(&replay->processes);
    mp_scan_finish(replay->scan, mp_statements_error_slot(&replay->statements));
    bool succeeded = mp_statements_end(&replay->statements, error);
    g_free(replay);
    return succeeded;
}
