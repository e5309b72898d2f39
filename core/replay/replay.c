/*
 * Allocations come from a scan, in order of time, a batch at a time. All that will happen to each block goes
 * into a queue. The changes that are due within the batch are then taken out, and merged with it by key.
 */
#include "core/replay/replay.h"

#include "core/replay/choice.h"
#include "core/replay/timing_wheel.h"

/* A key is a time with one of these below it, which orders the changes of that time. */
enum rank { RANK_FREE, RANK_ALLOCATION, RANK_TRANSFER, RANK_PROCESS_END, RANKS };

#define NO_KEY UINT64_MAX

/* So few that a batch and its changes stay in the cache. */
enum { BATCH_ROWS = 4096 };

/* Changes come due in no order of their slots, so each is fetched this many turns before its own. */
enum { FETCHED_AHEAD = 12 };

/* A change that waits. Most need no more than this; the others have a whole event beside it. */
struct change {
    uint64_t id, size;
    uint32_t account_id;
    uint8_t kind;
    bool is_whole;
};

struct mp_replay {
    struct mp_replay_event event;
    struct mp_replay_request request;
    struct mp_statements statements;
    uint64_t sample_bytes;
    bool is_brief; /* a struct change says all about a block's end */
    struct mp_choice accounts, threads, processes, tracked_accounts;

    struct mp_scan *scan;
    struct mp_selection unread; /* of the current chunk */
    bool has_read_all;
    const uint64_t *columns[MP_ALLOCATION_COLUMNS]; /* NULL for those that are not needed */
    const struct mp_history *history;

    /* What is left of the batch. */
    uint32_t rows[BATCH_ROWS];
    size_t next_row, row_count;
    uint64_t row_key; /* of the next; 0 for a block held at the start, and NO_KEY after the last */
    const struct mp_wheel_entry *due;
    size_t next_due, due_count;

    /* The two arrays go by the queue's slot. */
    struct mp_timing_wheel queue;
    struct change *changes;
    struct mp_replay_event *whole_changes;
    size_t capacity;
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

static void read_column(struct mp_replay *replay, int column, bool is_needed)
{
    replay->columns[column] = is_needed ? mp_scan_column(replay->scan, column) : NULL;
}

static bool next_chunk(struct mp_replay *replay)
{
    static const int always[] = {MP_ALLOCATION_ID,      MP_ALLOCATION_SIZE,   MP_ALLOCATION_ALLOC_NS,
                                 MP_ALLOCATION_FREE_NS, MP_ALLOCATION_END_NS, MP_ALLOCATION_FIRST_ACCOUNT_ID};
    const struct mp_replay_request *request = &replay->request;
    if (!mp_scan_next(replay->scan, &replay->unread))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
        read_column(replay, always[i], true);
    read_column(replay, MP_ALLOCATION_THREAD_ID, !request->only_accounts || request->chooses_thread);
    read_column(replay, MP_ALLOCATION_FIRST_PROCESS_ID, !request->only_accounts || request->chooses_process);
    read_column(replay, MP_ALLOCATION_FRAME, !request->only_accounts);
    read_column(replay, MP_ALLOCATION_ZONE_ID, !request->only_accounts);
    replay->history = mp_scan_history(replay->scan);
    return !mp_scan_error(replay->scan);
}

static inline uint64_t start_key_of(const struct mp_replay *replay, uint32_t row)
{
    uint64_t alloc_ns = replay->columns[MP_ALLOCATION_ALLOC_NS][row];
    return alloc_ns < replay->request.from_ns ? 0 : key_of(alloc_ns, RANK_ALLOCATION);
}

/* NO_KEY if it outlives the window. A block is still held at its process's end_ns, so END_NS is one more. */
static inline uint64_t end_key_of(const struct mp_replay *replay, uint32_t row)
{
    uint64_t end_ns = replay->columns[MP_ALLOCATION_END_NS][row];
    if (G_LIKELY(end_ns == replay->columns[MP_ALLOCATION_FREE_NS][row]))
        return end_ns < replay->request.to_ns ? key_of(end_ns, RANK_FREE) : NO_KEY;
    return end_ns <= replay->request.to_ns ? key_of(end_ns - 1, RANK_PROCESS_END) : NO_KEY;
}

static inline enum mp_replay_kind end_kind_of(uint64_t key)
{
    return key % RANKS == RANK_FREE ? MP_REPLAY_FREE : MP_REPLAY_PROCESS_END;
}

static uint64_t detail_of(const struct mp_replay *replay, int column, uint32_t row)
{
    return replay->columns[column] ? replay->columns[column][row] : 0;
}

static inline void set_block(struct mp_held_block *block, uint64_t id, uint64_t size, uint32_t account_id)
{
    block->id = id;
    block->size = size;
    block->account_id = account_id;
    block->weight = (struct mp_estimate){.count = 1, .bytes = size};
}

static inline void read_briefly(const struct mp_replay *replay, uint32_t row, struct mp_held_block *block)
{
    set_block(block, replay->columns[MP_ALLOCATION_ID][row], replay->columns[MP_ALLOCATION_SIZE][row],
              replay->columns[MP_ALLOCATION_FIRST_ACCOUNT_ID][row]);
}

/* Gives the account or the process that the block had before. */
static uint32_t apply_transfer(struct mp_held_block *block, const struct mp_transfer *transfer)
{
    uint32_t *id = transfer->is_handover ? &block->process_id : &block->account_id, previous_id = *id;
    *id = transfer->to_id;
    return previous_id;
}

struct transfers {
    const struct mp_transfer *next, *end;
};

/* As it is when it comes into the replay. Gives its transfers from then on. */
static struct transfers read_block(struct mp_replay *replay, uint32_t row, struct mp_held_block *block)
{
    read_briefly(replay, row, block);
    if (replay->sample_bytes && !mp_choice_has(&replay->tracked_accounts, block->account_id))
        block->weight = mp_estimate_block(replay->sample_bytes, block->id, block->size);
    block->thread_id = detail_of(replay, MP_ALLOCATION_THREAD_ID, row);
    block->process_id = detail_of(replay, MP_ALLOCATION_FIRST_PROCESS_ID, row);
    block->frame = detail_of(replay, MP_ALLOCATION_FRAME, row);
    block->zone_id = detail_of(replay, MP_ALLOCATION_ZONE_ID, row);
    struct transfers later = {0};
    if (replay->history)
        later.next = mp_history_of(replay->history, block->id, &later.end);
    while (later.next != later.end && later.next->time_ns <= replay->request.from_ns &&
           start_key_of(replay, row) == 0)
        apply_transfer(block, later.next++);
    return later;
}

static bool is_chosen(struct mp_replay *replay, const struct mp_held_block *block)
{
    /* The account is asked first, so that the caller has met every account that an event names. */
    return mp_choice_has(&replay->accounts, block->account_id) &&
           (!replay->columns[MP_ALLOCATION_THREAD_ID] || mp_choice_has(&replay->threads, block->thread_id)) &&
           (!replay->columns[MP_ALLOCATION_FIRST_PROCESS_ID] ||
            mp_choice_has(&replay->processes, block->process_id));
}

static inline size_t enqueue(struct mp_replay *replay, uint64_t key, struct change change)
{
    size_t slot = mp_timing_wheel_push(&replay->queue, key);
    if (G_UNLIKELY(slot >= replay->capacity)) {
        replay->capacity = replay->queue.capacity;
        replay->changes = g_renew(struct change, replay->changes, replay->capacity);
        replay->whole_changes = g_renew(struct mp_replay_event, replay->whole_changes, replay->capacity);
    }
    replay->changes[slot] = change;
    return slot;
}

static void enqueue_whole(struct mp_replay *replay, uint64_t key, const struct mp_replay_event *event)
{
    size_t slot = enqueue(replay, key, (struct change){.is_whole = true});
    replay->whole_changes[slot] = *event;
}

/*
 * Queues all that happens to a block, and tells whether it is chosen at first. Here and below, no key of a
 * block is less than its last, whatever the file says.
 */
static bool follow_block(struct mp_replay *replay, uint32_t row)
{
    struct mp_replay_event event = {0};
    struct transfers later = read_block(replay, row, &event.block);
    bool is_chosen_at_first = event.is_chosen = is_chosen(replay, &event.block);
    uint64_t key = start_key_of(replay, row), end_key = end_key_of(replay, row);
    for (; later.next != later.end && later.next->time_ns < replay->request.to_ns; later.next++) {
        event.kind = later.next->is_handover ? MP_REPLAY_HANDOVER : MP_REPLAY_MOVE;
        event.mover_thread_id = later.next->thread_id;
        event.mover_frame = later.next->frame;
        event.is_prompt = later.next->is_prompt;
        event.previous_id = apply_transfer(&event.block, later.next);
        event.was_chosen = event.is_chosen;
        event.is_chosen = is_chosen(replay, &event.block);
        key = MAX(key, key_of(later.next->time_ns, RANK_TRANSFER));
        if (event.was_chosen || event.is_chosen)
            enqueue_whole(replay, key, &event);
    }
    if (event.is_chosen && end_key != NO_KEY) {
        event.kind = end_kind_of(end_key);
        event.was_chosen = true;
        event.is_chosen = false;
        enqueue_whole(replay, MAX(key, end_key), &event);
    }
    return is_chosen_at_first;
}

/* Keeps those of `rows` that are chosen by that column, in replay->rows. */
static struct mp_selection narrow(struct mp_replay *replay, struct mp_selection rows,
                                  struct mp_choice *choice, int column)
{
    const uint64_t *ids = replay->columns[column];
    if (!ids)
        return rows;
    uint32_t count = 0;
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t row = replay->rows[count] = rows.rows[i];
        count += mp_choice_has(choice, ids[row]);
    }
    return (struct mp_selection){count, replay->rows};
}

/* The same for blocks to which nothing happens but their end. Gives how many of them are chosen. */
static size_t follow_briefly(struct mp_replay *replay, struct mp_selection rows)
{
    rows = narrow(replay, rows, &replay->threads, MP_ALLOCATION_THREAD_ID);
    rows = narrow(replay, rows, &replay->processes, MP_ALLOCATION_FIRST_PROCESS_ID);
    rows = narrow(replay, rows, &replay->accounts, MP_ALLOCATION_FIRST_ACCOUNT_ID);
    for (const uint32_t *row = rows.rows; row < rows.rows + rows.count; row++) {
        uint64_t start_key = start_key_of(replay, *row), end_key = end_key_of(replay, *row);
        if (end_key == NO_KEY)
            continue;
        struct mp_held_block block;
        read_briefly(replay, *row, &block);
        enqueue(replay, MAX(start_key, end_key),
                (struct change){block.id, block.size, block.account_id, end_kind_of(end_key), false});
    }
    return rows.count;
}

/* Gives the key of the batch's last row. */
static uint64_t read_batch(struct mp_replay *replay)
{
    struct mp_selection batch = {MIN(replay->unread.count, BATCH_ROWS), replay->unread.rows};
    replay->unread = (struct mp_selection){replay->unread.count - batch.count, batch.rows + batch.count};
    if (replay->is_brief && !replay->history) {
        replay->row_count = follow_briefly(replay, batch);
    } else {
        for (uint32_t i = 0; i < batch.count; i++) {
            replay->rows[replay->row_count] = batch.rows[i];
            replay->row_count += follow_block(replay, batch.rows[i]);
        }
    }
    return start_key_of(replay, batch.rows[batch.count - 1]);
}

static inline void look_at_next_row(struct mp_replay *replay)
{
    replay->row_key =
        replay->next_row < replay->row_count ? start_key_of(replay, replay->rows[replay->next_row]) : NO_KEY;
}

/* False at the end, and after an error. */
G_GNUC_NO_INLINE static bool next_batch(struct mp_replay *replay)
{
    if (replay->has_read_all)
        return false;
    replay->next_row = replay->row_count = replay->next_due = replay->due_count = 0;
    replay->has_read_all = replay->statements.error || (replay->unread.count == 0 && !next_chunk(replay));
    uint64_t limit = replay->has_read_all ? NO_KEY : read_batch(replay);
    if (replay->statements.error || mp_scan_error(replay->scan))
        return false;
    const struct mp_wheel_list *due = mp_timing_wheel_take(&replay->queue, limit);
    replay->due = due->entries;
    replay->due_count = due->count;
    for (look_at_next_row(replay); replay->request.only_changes && replay->row_key == 0;
         look_at_next_row(replay))
        replay->next_row++;
    return true;
}

static inline const struct mp_replay_event *take_row(struct mp_replay *replay)
{
    struct mp_replay_event *event = &replay->event;
    uint32_t row = replay->rows[replay->next_row++];
    event->kind = replay->row_key == 0 ? MP_REPLAY_HELD : MP_REPLAY_ALLOCATION;
    event->time_ns = MAX(replay->row_key / RANKS, replay->request.from_ns);
    event->was_chosen = false;
    event->is_chosen = true;
    look_at_next_row(replay);
    if (G_LIKELY(replay->is_brief && !replay->history))
        read_briefly(replay, row, &event->block);
    else
        read_block(replay, row, &event->block);
    return event;
}

static inline const struct mp_replay_event *take_due(struct mp_replay *replay)
{
    size_t soon = MIN(replay->next_due + FETCHED_AHEAD, replay->due_count - 1);
    __builtin_prefetch(&replay->changes[replay->due[soon].slot]);
    struct mp_wheel_entry due = replay->due[replay->next_due++];
    const struct change *change = &replay->changes[due.slot];
    struct mp_replay_event *event = change->is_whole ? &replay->whole_changes[due.slot] : &replay->event;
    event->time_ns = due.key / RANKS;
    if (G_LIKELY(!change->is_whole)) {
        event->kind = change->kind;
        event->was_chosen = true;
        event->is_chosen = false;
        set_block(&event->block, change->id, change->size, change->account_id);
    }
    return event;
}

const struct mp_replay_event *mp_replay_next(struct mp_replay *replay)
{
    do {
        if (replay->next_due < replay->due_count && replay->due[replay->next_due].key < replay->row_key)
            return take_due(replay);
        if (G_LIKELY(replay->row_key != NO_KEY))
            return take_row(replay);
    } while (next_batch(replay));
    return NULL;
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
    replay->row_key = NO_KEY;
    mp_timing_wheel_init(&replay->queue);

    /* The scan comes first, since it holds the snapshot. */
    replay->scan = scan_window(events, &replay->request);
    struct mp_statements *statements = &replay->statements;
    mp_statements_init(statements, mp_events_db(events));
    replay->sample_bytes = mp_statements_run_sql(statements, "SELECT max(sample_bytes, 0) FROM capture_info");
    replay->is_brief = request->only_accounts && !replay->sample_bytes;
    mp_choice_init(&replay->accounts, statements, last_account, request->chooses_account, request->data);
    mp_choice_init(&replay->tracked_accounts, statements, last_account, is_tracked, statements);
    mp_choice_init(&replay->threads, statements, "SELECT max(id) FROM threads", request->chooses_thread,
                   request->data);
    mp_choice_init(&replay->processes, statements, "SELECT max(id) FROM processes", request->chooses_process,
                   request->data);
    return replay;
}

bool mp_replay_finish(struct mp_replay *replay, GError **error)
{
    g_free(replay->changes);
    g_free(replay->whole_changes);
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
