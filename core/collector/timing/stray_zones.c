#include "core/collector/timing/stray_zones.h"

/* A zone further than this below the one around it, or above it, is taken to be on another stack. */
enum { MAX_PAGES_APART = 7, MAX_WAITING = 1 << 16, MAX_CUT = 1 << 12 };
enum { MANY_LATE_ENDS = 32, MAX_SEARCH = 64 };

struct stray {
    struct mp_open_zone zone;
    uint64_t cut_ns; /* 0 if it waits */
    GList link;
};

struct mp_stray_zones {
    GHashTable *by_token;
    GQueue waiting, cut; /* the oldest first */
    uint32_t late_end_count;
    bool has_quiet_fibers; /* a zone has ended that was out of turn for no other reason */
};

static void G_GNUC_PRINTF(3, 4) report(struct mp_zones *zones, uint64_t time_ns, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    mp_problem_about(zones->problems, "unbalanced_zone", time_ns, detail);
}

static struct mp_stray_zones *strays_of(struct mp_process_zones *process)
{
    if (!process->strays) {
        process->strays = g_new0(struct mp_stray_zones, 1);
        process->strays->by_token = g_hash_table_new(NULL, NULL);
    }
    return process->strays;
}

static GQueue *queue_of(struct mp_stray_zones *strays, const struct stray *stray)
{
    return stray->cut_ns ? &strays->cut : &strays->waiting;
}

/* Its nesting was an accident, so it counts at the root of the tree of `thread_id`; with 0 it never ended. */
static void close_waiting(struct mp_zones *zones, struct mp_process_zones *process, const struct stray *stray,
                          uint32_t thread_id, uint64_t time_ns)
{
    struct mp_zone_stack stack;
    mp_zone_stack_init(&stack, process, 0);
    stack.track = mp_fiber_tracks_take(&process->tracks, stray->zone.start_ns);
    *++stack.top = stray->zone;
    stack.top->node->active++;
    if (thread_id)
        mp_zones_move_to_thread(zones, &stack, thread_id, time_ns);
    if (thread_id && stack.top != stack.bottom)
        mp_zones_close(zones, &stack, time_ns);
    mp_zones_abandon(zones, &stack, time_ns);
    mp_fiber_tracks_release(&process->tracks, stack.track, time_ns);
    g_free(stack.bottom);
}

/* As close_waiting, but for any stray, which is then gone. */
static void settle(struct mp_zones *zones, struct mp_process_zones *process, struct stray *stray,
                   uint32_t thread_id, uint64_t time_ns)
{
    struct mp_stray_zones *strays = process->strays;
    g_hash_table_remove(strays->by_token, GUINT_TO_POINTER(stray->zone.token));
    g_queue_unlink(queue_of(strays, stray), &stray->link);
    stray->zone.node->stray_count--;
    if (!stray->cut_ns)
        close_waiting(zones, process, stray, thread_id, time_ns);
    g_free(stray);
}

/* Takes the innermost zone off the stack. */
static void add_stray(struct mp_zones *zones, struct mp_zone_stack *stack, bool waits, uint64_t time_ns)
{
    struct mp_process_zones *process = stack->process;
    struct mp_stray_zones *strays = process->strays;
    struct stray *stray = g_new(struct stray, 1);
    *stray = (struct stray){*stack->top, .cut_ns = waits ? 0 : time_ns, .link.data = stray};
    stray->zone.node->stray_count++;
    if (waits) {
        stack->top--;
        stray->zone.node->active--;
        stack->top->inner_ns += time_ns - stray->zone.start_ns;
        if (stray->zone.extras && stack->top != stack->bottom)
            mp_zone_extras_of(stack->top)->suspended_ns += stray->zone.extras->suspended_ns;
    } else {
        mp_zone_extras_of(stack->top)->flags |= MP_ZONE_CUT;
        mp_zones_close(zones, stack, time_ns);
    }
    GQueue *queue = queue_of(strays, stray);
    g_queue_push_tail_link(queue, &stray->link);
    g_hash_table_insert(strays->by_token, GUINT_TO_POINTER(stray->zone.token), stray);
    if (queue->length > (waits ? MAX_WAITING : MAX_CUT))
        settle(zones, process, queue->head->data, 0, time_ns);
}

/* The zones of one function may begin from a little higher up, through helpers of different sizes. */
static bool may_have_called(const struct mp_open_zone *outer, const struct mp_open_zone *inner)
{
    return (uint16_t)(outer->stack_mark + 1 - inner->stack_mark) <= MAX_PAGES_APART + 1;
}

/* The first zone after `zone` that cannot have been called from the one before it, or one past the top. */
static const struct mp_open_zone *first_of_other_stack(const struct mp_zone_stack *stack,
                                                       const struct mp_open_zone *zone)
{
    while (zone != stack->top && may_have_called(zone, zone + 1))
        zone++;
    return zone + 1;
}

void mp_stray_zones_before_begin(struct mp_zones *zones, struct mp_zone_stack *stack,
                                 const struct mp_event *event)
{
    const struct mp_open_zone next = {.beginning = event->value}, *kept = stack->top;
    /* The outermost zone is most likely the scheduler's. */
    while (kept > stack->bottom + 1 && !may_have_called(kept, &next))
        kept--;
    for (const struct mp_open_zone *zone = kept; zone != stack->bottom && stack->top - zone < MAX_SEARCH;
         zone--)
        if (zone->first_site_id == next.first_site_id)
            kept = zone - 1;
    while (stack->top != kept)
        add_stray(zones, stack, true, event->time_ns);
}

bool mp_stray_zones_end_on(struct mp_zones *zones, struct mp_zone_stack *stack, uint64_t token,
                           bool is_foreign, uint64_t time_ns)
{
    const struct mp_open_zone *zone = mp_zones_find(stack, token);
    if (!zone)
        return false;
    struct mp_stray_zones *strays = strays_of(stack->process);
    strays->has_quiet_fibers |= is_foreign;
    const struct mp_open_zone *first_waiting =
        strays->has_quiet_fibers ? zone + 1 : first_of_other_stack(stack, zone);
    const char *name = zone->node->site->name, *last_name = stack->top->node->site->name;
    if (is_foreign)
        report(zones, time_ns, "zone %s ended on another thread or fiber than it began on", name);
    else if (first_waiting <= stack->top)
        report(zones, time_ns,
               "zone %s was still running when %s ended, as after a switch of fibers that was not announced; "
               "their"
               " total times hold, but not their nesting, self times or allocations",
               last_name, name);
    else
        report(zones, time_ns, "zone %s was still running when %s ended, and was ended with it", last_name,
               name);
    while (stack->top != zone)
        add_stray(zones, stack, stack->top >= first_waiting, time_ns);
    mp_zones_close(zones, stack, time_ns);
    return true;
}

/* Its row has been written, but its node can still get the whole time. */
static void lengthen(struct mp_zones *zones, const struct stray *stray, uint64_t time_ns)
{
    struct mp_zone_node *node = stray->zone.node;
    node->times.total_ns += time_ns - stray->cut_ns;
    node->times.self_ns += time_ns - stray->cut_ns;
    node->max_ns = MAX(node->max_ns, time_ns - stray->zone.start_ns);
    if (node->times.calls == 1)
        node->min_ns = node->max_ns;
    mp_zone_usage_touch(&node->memory);
    report(
        zones, time_ns,
        "zone %s went on after it had been ended with an outer one, as in a coroutine; its total time holds,"
        " but its row in `zones` is cut short",
        node->site->name);
}

bool mp_stray_zones_end(struct mp_zones *zones, const struct mp_zone_stack *ender, uint64_t token,
                        uint64_t time_ns)
{
    struct mp_stray_zones *strays = ender->process->strays;
    struct stray *stray = strays ? g_hash_table_lookup(strays->by_token, GSIZE_TO_POINTER(token)) : NULL;
    if (!stray)
        return false;
    strays->has_quiet_fibers = true;
    ender->process->switches_unseen |= ++strays->late_end_count == MANY_LATE_ENDS;
    if (stray->cut_ns)
        lengthen(zones, stray, time_ns);
    settle(zones, ender->process, stray, ender->thread_id, time_ns);
    return true;
}

void mp_stray_zones_abandon(struct mp_zones *zones, struct mp_process_zones *process, uint64_t time_ns)
{
    struct mp_stray_zones *strays = process->strays;
    if (!strays)
        return;
    while (strays->waiting.head || strays->cut.head)
        settle(zones, process, (strays->waiting.head ? strays->waiting : strays->cut).head->data, 0, time_ns);
    process->switches_unseen = false;
    g_hash_table_destroy(strays->by_token);
    g_clear_pointer(&process->strays, g_free);
}
