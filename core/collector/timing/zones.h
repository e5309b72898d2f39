/*
 * CPU zones. Each thread has a stack of the zones that are running, and a tree in which a node stands for all
 * zones that were reached through the same outer ones. The capture calls those nodes places. A fiber has a
 * stack too, which it brings to the thread that runs it, but no tree.
 */
#ifndef MP_TIMING_ZONES_H
#define MP_TIMING_ZONES_H

#include "core/collector/intake/event.h"
#include "core/collector/names.h"
#include "core/collector/problems.h"
#include "core/collector/timing/fiber_tracks.h"
#include "core/collector/timing/zone_names.h"
#include "core/store/store.h"
#include "core/totals/accounts.h"

/* Zones nested deeper share nodes, or paths would grow with the square of the depth. */
enum { MP_MAX_NODE_DEPTH = 255, MP_KNOWN_CHILDREN = 8 };

struct mp_zone_times {
    uint64_t calls, total_ns, self_ns;
};

struct mp_zone_node {
    struct mp_zone_times times;
    uint64_t min_ns, max_ns;
    uint64_t frame;                                         /* the latest in which one of its zones ended */
    uint32_t active;                                        /* its zones that have begun and not ended */
    uint32_t site_id;                                       /* see zone_names.h */
    struct mp_zone_node *known_children[MP_KNOWN_CHILDREN]; /* by site id, wrapping round */
    struct mp_zone_usage memory;                            /* with its id; 0 stands for outside every zone */

    struct mp_zone_times before_frame, in_previous_frame;
    uint64_t open_calls, suspended_ns;
    const struct mp_zone_node *parent; /* valid while its thread runs */
    uint64_t key;
    const struct mp_zone_site *site;
    char *path, *declared_path;    /* the second is NULL where it would be the same */
    bool site_recurs, name_recurs; /* among its ancestors */
    bool has_renamed_calls;        /* which began here, and count elsewhere */
    uint32_t parent_id, path_id, thread_id, depth;
    uint32_t stray_count; /* see stray_zones.h */
};

/* What few running zones have. */
struct mp_zone_extras {
    uint32_t flags, color;
    uint64_t value, suspended_ns;
    char *name, *text;
};

/* A zone that has begun. */
struct mp_open_zone {
    struct mp_zone_node *node;
    uint64_t id, start_ns, inner_ns, frame;
    struct mp_amount allocated;
    union {
        uint64_t beginning; /* the value of its event */
        struct {
            uint16_t first_site_id, stack_mark;
            uint32_t token;
        };
    };
    struct mp_zone_extras *extras; /* NULL for most */
};

/* What the threads of a process share. */
struct mp_process_zones {
    uint64_t frame; /* of the main frame set */
    GPtrArray *nodes;
    struct mp_fiber_tracks tracks;
    struct mp_fiber_table *fibers; /* NULL until a thread switches */
    struct mp_stray_zones *strays; /* NULL until a zone ends out of turn */
    bool switches_unseen;          /* so many strays have ended late */
    bool began_unseen;             /* so it may end zones that began in its parent, or before an attach */
};

struct mp_zone_stack {
    struct mp_open_zone *top; /* the innermost; `bottom` stands for none */
    struct mp_open_zone *bottom, *end;
    struct mp_process_zones *process;
    struct mp_fiber_track *track; /* NULL if its zones lie on the thread's */
    const char *fiber_name;       /* NULL unless the track has another */
    uint32_t thread_id;
    uint32_t skipped; /* past the deepest nesting */
    struct mp_zone_node *known_roots[MP_KNOWN_CHILDREN];
};

struct mp_zones {
    struct mp_zone_batch *batch;
    uint64_t zone_count;
    uint64_t last_frame; /* of the batch's last row */

    struct mp_store *store;
    struct mp_zone_names *names;
    struct mp_problems *problems;
    struct mp_table nodes_by_key, path_ids;
    GPtrArray *changed; /* of struct mp_zone_usage */
    uint32_t node_count, track_count;
    bool is_out_of_ids; /* for more nodes and their accounts */
};

struct mp_zones *mp_zones_new(struct mp_store *store, struct mp_name_cache *names,
                              struct mp_problems *problems);

/* Free `bottom` when the thread is gone. */
void mp_zone_stack_init(struct mp_zone_stack *stack, struct mp_process_zones *process, uint32_t thread_id);

/* Applies a note that gives a running zone a name, text, value or colour. */
void mp_zones_describe(struct mp_zones *zones, struct mp_zone_stack *stack, const struct mp_note *note,
                       uint64_t time_ns);

/* The thread or fiber is gone: its zones are recorded as open. */
void mp_zones_abandon(struct mp_zones *zones, struct mp_zone_stack *stack, uint64_t time_ns);

/* NULL unless it is among the innermost or the outermost thousand. */
struct mp_open_zone *mp_zones_find(const struct mp_zone_stack *stack, uint64_t token);

struct mp_zone_extras *mp_zone_extras_of(struct mp_open_zone *zone);

/* The stack, which has zones, has not run since `start_ns`. */
void mp_zones_end_suspension(struct mp_zones *zones, struct mp_zone_stack *stack, uint64_t start_ns,
                             uint64_t time_ns);

/* Gives its zones nodes in another thread's tree, where they then count. */
void mp_zones_move_to_thread(struct mp_zones *zones, struct mp_zone_stack *stack, uint32_t thread_id,
                             uint64_t time_ns);

/* An array of memprof_zone_times, one for each name in the process, in order of first use. */
GArray *mp_zones_by_name(const struct mp_process_zones *process);

/* After the accounts have been gathered. */
void mp_zones_write(struct mp_zones *zones);

/* Slow paths of what follows. */
struct mp_zone_node *mp_zones_prepare(struct mp_zones *zones, struct mp_zone_stack *stack, uint16_t site_id,
                                      uint64_t time_ns);
void mp_zones_enter_frame(struct mp_zone_node *node, uint64_t frame);
void mp_zones_add_details(struct mp_zones *zones, struct mp_zone_stack *stack,
                          const struct mp_open_zone *zone);
void mp_zones_next_batch(struct mp_zones *zones);

/* Where the node for a zone that begins now may be. */
MP_INLINE struct mp_zone_node **mp_zones_known_node(struct mp_zone_stack *stack, uint16_t site_id)
{
    return (stack->top == stack->bottom ? stack->known_roots : stack->top->node->known_children) +
           site_id % MP_KNOWN_CHILDREN;
}

MP_INLINE void mp_zones_begin(struct mp_zones *zones, struct mp_zone_stack *stack,
                              const struct mp_event *event)
{
    uint16_t site_id = (uint16_t)event->value;
    struct mp_zone_node *node = *mp_zones_known_node(stack, site_id);
    if (MP_UNLIKELY(!node || node->site_id != site_id || stack->top + 1 == stack->end) &&
        !(node = mp_zones_prepare(zones, stack, site_id, event->time_ns)))
        return;
    node->active++;
    /* Field by field: for a literal, compilers first clear it all with a slow string instruction. */
    struct mp_open_zone *zone = ++stack->top;
    zone->node = node;
    zone->id = ++zones->zone_count;
    zone->start_ns = event->time_ns;
    zone->inner_ns = 0;
    zone->frame = stack->process->frame;
    zone->allocated = (struct mp_amount){0};
    zone->beginning = event->value;
    zone->extras = NULL;
}

/* Waiting for lines that the store's thread has read would take a third of the collector's time. */
MP_INLINE void mp_zones_add_row(struct mp_zone_batch *batch, struct mp_zone_row row)
{
    struct mp_zone_row *stored = &batch->rows[batch->count++];
    mp_stream_word(&stored->id, row.id);
    mp_stream_word(&stored->parent_id, row.parent_id);
    mp_stream_word(&stored->start_ns, row.start_ns);
    mp_stream_word(&stored->duration_ns, row.duration_ns);
    mp_stream_word(&stored->self_ns, row.self_ns);
    _Static_assert(offsetof(struct mp_zone_row, depth) == offsetof(struct mp_zone_row, node_id) + 4,
                   "one word");
    mp_stream_word(&stored->node_id, (uint64_t)row.depth << 32 | row.node_id);
}

/* Ends the innermost zone. */
MP_INLINE void mp_zones_close(struct mp_zones *zones, struct mp_zone_stack *stack, uint64_t time_ns)
{
    const struct mp_open_zone *zone = stack->top--;
    struct mp_zone_node *node = zone->node;
    uint64_t duration_ns = time_ns - zone->start_ns, self_ns = duration_ns - zone->inner_ns;
    stack->top->inner_ns += duration_ns;

    if (MP_UNLIKELY(node->frame != stack->process->frame))
        mp_zones_enter_frame(node, stack->process->frame);
    node->times.calls++;
    node->times.self_ns += self_ns;
    if (MP_LIKELY(--node->active == 0) || node->depth < MP_MAX_NODE_DEPTH)
        node->times.total_ns += duration_ns;
    node->min_ns = MIN(node->min_ns, duration_ns);
    node->max_ns = MAX(node->max_ns, duration_ns);

    mp_zones_add_row(zones->batch,
                     (struct mp_zone_row){zone->id, stack->top->id, zone->start_ns, duration_ns, self_ns,
                                          node->memory.id, (uint32_t)(stack->top - stack->bottom)});
    if (zone->allocated.count | (uintptr_t)zone->extras | (uintptr_t)stack->track |
        (zone->frame ^ zones->last_frame))
        mp_zones_add_details(zones, stack, zone);
    if (MP_UNLIKELY(zones->batch->count == MP_ZONE_ROWS))
        mp_zones_next_batch(zones);
    mp_zone_usage_touch(&node->memory);
}

#endif
