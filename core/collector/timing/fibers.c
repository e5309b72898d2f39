#include "core/collector/timing/fibers.h"

#include "core/collector/timing/stray_zones.h"

enum { MAX_SUSPENDED = 1 << 17, MAX_SEARCHED = 1024 };

/* It is running, suspended with zones, or idle. */
struct mp_fiber {
    uint64_t key;
    struct mp_runner *runner;
    struct mp_zone_stack stack; /* while it is suspended with zones; otherwise `bottom` is NULL */
    uint64_t suspended_ns;      /* when that began */
    GList in_suspended;
    struct mp_fiber_track *track; /* an idle fiber loses it when another takes it */
    char *name;
};

struct mp_fiber_table {
    struct mp_table by_key;
    GQueue suspended; /* the longest first */
};

static bool has_zones(const struct mp_zone_stack *stack)
{
    return stack->top != stack->bottom;
}

static struct mp_slot *slot_of(const struct mp_process_zones *process, uint64_t key)
{
    return mp_table_probe(&process->fibers->by_key, mp_table_spread(key));
}

static struct mp_fiber *find_or_add(struct mp_process_zones *process, uint64_t key)
{
    struct mp_slot *slot = slot_of(process, key);
    if (slot->key)
        return slot->pointer;
    struct mp_fiber *fiber = g_new0(struct mp_fiber, 1);
    fiber->key = key;
    fiber->in_suspended.data = fiber;
    mp_table_fill(&process->fibers->by_key, slot, (struct mp_slot){mp_table_spread(key), .pointer = fiber});
    return fiber;
}

static void free_fiber(struct mp_fiber *fiber)
{
    g_free(fiber->name);
    g_free(fiber);
}

/* It is idle. */
static void forget(struct mp_process_zones *process, struct mp_fiber *fiber)
{
    if (fiber->track && fiber->track->holder == fiber)
        fiber->track->holder = NULL;
    mp_table_remove(&process->fibers->by_key, slot_of(process, fiber->key));
    free_fiber(fiber);
}

static void make_idle(struct mp_process_zones *process, struct mp_fiber *fiber, uint64_t time_ns)
{
    if (fiber->track)
        mp_fiber_tracks_release(&process->tracks, fiber->track, time_ns);
    else
        forget(process, fiber);
}

/* Takes its zones out of storage. */
static struct mp_zone_stack wake(struct mp_zones *zones, struct mp_fiber *fiber, uint64_t time_ns)
{
    struct mp_zone_stack stack = fiber->stack;
    fiber->stack = (struct mp_zone_stack){0};
    g_queue_unlink(&stack.process->fibers->suspended, &fiber->in_suspended);
    mp_zones_end_suspension(zones, &stack, fiber->suspended_ns, time_ns);
    return stack;
}

static void store(struct mp_fiber *fiber, const struct mp_zone_stack *stack, uint64_t time_ns)
{
    fiber->stack = *stack;
    fiber->suspended_ns = time_ns;
    g_queue_push_tail_link(&stack->process->fibers->suspended, &fiber->in_suspended);
}

/* It is suspended with zones, and will never go on. */
static void abandon(struct mp_zones *zones, struct mp_fiber *fiber, uint64_t time_ns)
{
    struct mp_zone_stack stack = wake(zones, fiber, time_ns);
    mp_zones_abandon(zones, &stack, time_ns);
    g_free(stack.bottom);
    make_idle(stack.process, fiber, time_ns);
}

static void abandon_by_key(struct mp_zones *zones, struct mp_process_zones *process, uint64_t key,
                           uint64_t time_ns)
{
    const struct mp_slot *slot = slot_of(process, key);
    if (slot->key && ((struct mp_fiber *)slot->pointer)->stack.bottom)
        abandon(zones, slot->pointer, time_ns);
}

/* Leaves the thread with an empty stack. */
static void suspend(struct mp_zones *zones, struct mp_runner *runner, uint64_t time_ns)
{
    struct mp_zone_stack *stack = runner->stack;
    struct mp_process_zones *process = stack->process;
    struct mp_fiber *fiber = g_steal_pointer(&runner->fiber);
    fiber->runner = NULL;
    if (!has_zones(stack)) {
        stack->track = NULL;
        stack->fiber_name = NULL;
        make_idle(process, fiber, time_ns);
        return;
    }
    store(fiber, stack, time_ns);
    mp_zone_stack_init(stack, process, stack->thread_id);
    if (process->fibers->suspended.length > MAX_SUSPENDED) {
        mp_problem_about(zones->problems, "limit", time_ns,
                         "more than 131072 fibers were suspended in zones; the zones of those that had waited"
                         " longest are recorded as open");
        abandon(zones, process->fibers->suspended.head->data, time_ns);
    }
}

/* The one that it had last, unless another fiber has taken that. */
static void find_track(struct mp_process_zones *process, struct mp_fiber *fiber, uint64_t since_ns)
{
    struct mp_fiber_track *track = fiber->track;
    if (!track && fiber->name)
        track = mp_fiber_tracks_add_named(&process->tracks, fiber->name);
    if (!track)
        track = mp_fiber_tracks_take(&process->tracks, since_ns);
    if (track->holder && track->holder != fiber)
        forget(process, track->holder);
    mp_fiber_tracks_take_back(&process->tracks, track);
    track->holder = fiber;
    fiber->track = track;
}

static void run(struct mp_runner *runner, struct mp_fiber *fiber, uint64_t time_ns)
{
    struct mp_zone_stack *stack = runner->stack;
    if (fiber->key != runner->own_key || (fiber->track && has_zones(stack))) {
        find_track(stack->process, fiber, has_zones(stack) ? stack->bottom[1].start_ns : time_ns);
    } else if (fiber->track) {
        /* It has come home from another thread. */
        mp_fiber_tracks_release(&stack->process->tracks, fiber->track, time_ns);
        fiber->track->holder = NULL;
        fiber->track = NULL;
    }
    stack->track = fiber->track;
    stack->fiber_name = fiber->track && fiber->track->is_shared ? fiber->name : NULL;
    runner->fiber = fiber;
    fiber->runner = runner;
}

/* The thread has an empty stack, and nobody runs the fiber. */
static void resume(struct mp_zones *zones, struct mp_runner *runner, uint64_t key, const char *name,
                   uint64_t time_ns)
{
    struct mp_zone_stack *stack = runner->stack;
    struct mp_fiber *fiber = find_or_add(stack->process, key);
    if (!fiber->name && *name)
        fiber->name = g_strdup(name);
    if (fiber->stack.bottom) {
        uint32_t thread_id = stack->thread_id;
        g_free(stack->bottom);
        *stack = wake(zones, fiber, time_ns);
        if (stack->thread_id != thread_id)
            mp_zones_move_to_thread(zones, stack, thread_id, time_ns);
    }
    run(runner, fiber, time_ns);
}

static struct mp_runner *runner_of(const struct mp_process_zones *process, uint64_t key)
{
    const struct mp_slot *slot = slot_of(process, key);
    return slot->key ? ((struct mp_fiber *)slot->pointer)->runner : NULL;
}

/* A key that no fiber has, since the shim's are odd or addresses. */
static uint64_t spare_key(const struct mp_runner *runner)
{
    return (uint64_t)runner->stack->thread_id << 1 | UINT64_C(1) << 63;
}

/* A program may announce that a fiber has moved before it announces that it has left. */
static struct mp_runner *take_away(struct mp_zones *zones, struct mp_process_zones *process, uint64_t key,
                                   uint64_t time_ns)
{
    struct mp_runner *runner = runner_of(process, key);
    if (!runner)
        return NULL;
    bool goes_home = !runner_of(process, runner->own_key);
    suspend(zones, runner, time_ns);
    resume(zones, runner, goes_home ? runner->own_key : spare_key(runner), "", time_ns);
    return runner;
}

/* What the thread has been running so far gets a key. */
static void begin_running(struct mp_zones *zones, struct mp_runner *runner, uint64_t key, uint64_t time_ns)
{
    struct mp_process_zones *process = runner->stack->process;
    if (runner->fiber) {
        struct mp_fiber *former = runner->fiber;
        former->runner = NULL;
        make_idle(process, former, time_ns);
    }
    if (runner_of(process, key))
        key = spare_key(runner);
    abandon_by_key(zones, process, key, time_ns);
    run(runner, find_or_add(process, key), time_ns);
}

static bool is_possible_key(uint64_t key)
{
    return key & 1 || (int64_t)key > 0;
}

struct mp_runner *mp_fibers_switch(struct mp_zones *zones, struct mp_runner *runner,
                                   const struct mp_note *note, uint64_t time_ns)
{
    struct mp_process_zones *process = runner->stack->process;
    uint64_t key = note->values[0], facts = note->values[2];
    if (!is_possible_key(key) || !is_possible_key(note->values[1]))
        return NULL;
    if (!process->fibers) {
        process->fibers = g_new0(struct mp_fiber_table, 1);
        mp_table_init(&process->fibers->by_key);
    }
    runner->own_key = note->values[1];
    if (facts & MP_SWITCH_RENAMES || !runner->fiber)
        begin_running(zones, runner, facts & MP_SWITCH_RENAMES ? key : runner->own_key, time_ns);
    if (runner->fiber->key == key && !(facts & MP_SWITCH_BEGINS))
        return NULL;
    if (facts & MP_SWITCH_ENDS)
        mp_zones_abandon(zones, runner->stack, time_ns);
    suspend(zones, runner, time_ns);
    struct mp_runner *robbed = take_away(zones, process, key, time_ns);
    if (facts & MP_SWITCH_BEGINS)
        abandon_by_key(zones, process, key, time_ns);
    resume(zones, runner, key, note->text, time_ns);
    return robbed;
}

bool mp_fibers_end_suspended_zone(struct mp_zones *zones, struct mp_process_zones *process, uint64_t token,
                                  uint64_t time_ns)
{
    const GList *link = process->fibers ? process->fibers->suspended.tail : NULL;
    for (int i = 0; link && i < MAX_SEARCHED; i++, link = link->prev) {
        struct mp_fiber *fiber = link->data;
        if (!mp_zones_find(&fiber->stack, token))
            continue;
        struct mp_zone_stack stack = wake(zones, fiber, time_ns);
        mp_stray_zones_end_on(zones, &stack, token, true, time_ns);
        if (has_zones(&stack)) {
            store(fiber, &stack, time_ns);
        } else {
            g_free(stack.bottom);
            make_idle(process, fiber, time_ns);
        }
        return true;
    }
    return false;
}

void mp_fibers_end_thread(struct mp_zones *zones, struct mp_runner *runner, uint64_t time_ns)
{
    if (!runner->fiber) {
        mp_zones_abandon(zones, runner->stack, time_ns);
        return;
    }
    suspend(zones, runner, time_ns);
    abandon_by_key(zones, runner->stack->process, runner->own_key, time_ns);
}

void mp_fibers_end(struct mp_zones *zones, struct mp_process_zones *process, uint64_t time_ns)
{
    struct mp_fiber_table *fibers = process->fibers;
    if (!fibers)
        return;
    while (fibers->suspended.head)
        abandon(zones, fibers->suspended.head->data, time_ns);
    MP_TABLE_EACH (&fibers->by_key, slot)
        free_fiber(slot->pointer);
    mp_table_destroy(&fibers->by_key);
    g_clear_pointer(&process->fibers, g_free);
}
