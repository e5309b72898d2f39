#include "core/collector/timing/zones.h"

#include <memprof.h>
#include <string.h>

#include "core/store/schema/zones.h"

enum {
    FIRST_STACK_ZONES = 8,
    MAX_NESTING = 1 << 20,
    MAX_NODES = 1 << 22, /* at one time; those of ended threads go */
    MAX_END_SEARCH = 1024,
    MAX_ZONE_TEXT_BYTES = 8 * MP_MAX_TEXT_BYTES,
};

/* All threads share it, so it knows no children. */
static struct mp_zone_node outside_zones;

void mp_zones_next_batch(struct mp_zones *zones)
{
    zones->last_frame = 0;
    mp_finish_streaming();
    mp_store_put_zones(zones->store, zones->batch);
    zones->batch = mp_store_take_zones(zones->store);
}

struct mp_zones *mp_zones_new(struct mp_store *store, struct mp_name_cache *names,
                              struct mp_problems *problems)
{
    struct mp_zones *zones = g_new(struct mp_zones, 1);
    *zones = (struct mp_zones){.batch = mp_store_take_zones(store),
                               .store = store,
                               .names = mp_zone_names_new(names),
                               .problems = problems,
                               .changed = g_ptr_array_new()};
    mp_table_init(&zones->nodes_by_key);
    mp_table_init(&zones->path_ids);
    return zones;
}

void mp_zone_stack_init(struct mp_zone_stack *stack, struct mp_process_zones *process, uint32_t thread_id)
{
    struct mp_open_zone *room = g_new(struct mp_open_zone, FIRST_STACK_ZONES);
    *room = (struct mp_open_zone){.node = &outside_zones};
    *stack = (struct mp_zone_stack){room, room, room + FIRST_STACK_ZONES, process, .thread_id = thread_id};
}

static uint32_t find_path_id(struct mp_zones *zones, const struct mp_zone_node *node)
{
    uint64_t key = ((uint64_t)node->parent->path_id + 1) << MP_ZONE_SITE_BITS | node->site_id;
    struct mp_slot *slot = mp_table_probe(&zones->path_ids, key);
    if (slot->key)
        return (uint32_t)slot->number;
    mp_table_fill(&zones->path_ids, slot, (struct mp_slot){.key = key, .number = node->memory.id});
    return node->memory.id;
}

static char *join_path(const char *outer, const char *name)
{
    return outer ? g_strconcat(outer, "/", name, NULL) : g_strdup(name);
}

static struct mp_zone_node *add_node(struct mp_zones *zones, const struct mp_zone_stack *stack,
                                     const struct mp_zone_node *parent, uint32_t site_id)
{
    struct mp_zone_node *node = g_new0(struct mp_zone_node, 1);
    node->memory = (struct mp_zone_usage){.id = ++zones->node_count, .changed_zones = zones->changed};
    node->site_id = site_id;
    node->parent = parent;
    node->parent_id = parent->memory.id;
    node->site = mp_zone_names_site(zones->names, site_id);
    node->thread_id = stack->thread_id;
    node->depth = parent->memory.id ? parent->depth + 1 : 0;
    node->path = join_path(parent->path, node->site->name);
    if (parent->declared_path || node->site->declared_name)
        node->declared_path =
            join_path(parent->declared_path ?: parent->path, node->site->declared_name ?: node->site->name);
    node->path_id = find_path_id(zones, node);
    node->min_ns = UINT64_MAX;
    for (const struct mp_zone_node *outer = parent; outer->memory.id; outer = outer->parent) {
        node->site_recurs |= outer->site == node->site;
        node->name_recurs |= outer->site->name == node->site->name;
    }
    if (node->declared_path && node->path_id == node->memory.id)
        for (const struct mp_zone_node *outer = node; outer->memory.id; outer = outer->parent)
            mp_zone_names_count_path(zones->names, outer->site_id);
    g_ptr_array_add(stack->process->nodes, node);
    mp_zone_usage_touch(&node->memory);
    return node;
}

/* NULL when there are too many. */
static struct mp_zone_node *find_node(struct mp_zones *zones, const struct mp_zone_stack *stack,
                                      const struct mp_zone_node *parent, uint32_t site_id)
{
    if (MP_UNLIKELY(parent->depth == MP_MAX_NODE_DEPTH))
        parent = parent->parent;
    uint64_t key = (parent->memory.id ? parent->memory.id : UINT64_C(1) << 32 | stack->thread_id)
                       << MP_ZONE_SITE_BITS |
                   site_id;
    struct mp_slot *slot = mp_table_probe(&zones->nodes_by_key, key);
    if (MP_LIKELY(slot->key))
        return slot->pointer;
    if (zones->nodes_by_key.count == MAX_NODES || zones->is_out_of_ids)
        return NULL;
    struct mp_zone_node *node = add_node(zones, stack, parent, site_id);
    node->key = key;
    mp_table_fill(&zones->nodes_by_key, slot, (struct mp_slot){.key = key, .pointer = node});
    return node;
}

static bool grow_stack(struct mp_zone_stack *stack)
{
    size_t count = (size_t)(stack->end - stack->bottom);
    if (count >= MAX_NESTING)
        return false;
    stack->bottom = g_renew(struct mp_open_zone, stack->bottom, 2 * count);
    stack->top = stack->bottom + count - 1;
    stack->end = stack->bottom + 2 * count;
    return true;
}

static void report_limit(struct mp_zones *zones, uint64_t time_ns)
{
    mp_problem_about(
        zones->problems, "limit", time_ns,
        zones->is_out_of_ids
            ? "the capture has run out of ids, so the zones of new threads were left out"
            : "zones past four million nodes of the zone tree, or a million deep, were left out");
}

struct mp_zone_node *mp_zones_prepare(struct mp_zones *zones, struct mp_zone_stack *stack, uint16_t site_id,
                                      uint64_t time_ns)
{
    struct mp_zone_node *node = find_node(zones, stack, stack->top->node, site_id);
    if (!node || (stack->top + 1 == stack->end && !grow_stack(stack))) {
        stack->skipped++;
        report_limit(zones, time_ns);
        return NULL;
    }
    return *mp_zones_known_node(stack, site_id) = node;
}

static uint32_t copy_text(struct mp_zone_batch *batch, const char *text)
{
    uint32_t length = text ? (uint32_t)strlen(text) : 0;
    if (length)
        memcpy(batch->text + batch->text_bytes, text, length);
    batch->text_bytes += length;
    return length;
}

static struct mp_zone_times times_between(struct mp_zone_times later, struct mp_zone_times earlier)
{
    return (struct mp_zone_times){later.calls - earlier.calls, later.total_ns - earlier.total_ns,
                                  later.self_ns - earlier.self_ns};
}

/* What the node gathered in the frame before `frame`. */
static struct mp_zone_times times_in_previous_frame(const struct mp_zone_node *node, uint64_t frame)
{
    if (node->frame == frame)
        return node->in_previous_frame;
    return node->frame + 1 == frame ? times_between(node->times, node->before_frame)
                                    : (struct mp_zone_times){0};
}

void mp_zones_enter_frame(struct mp_zone_node *node, uint64_t frame)
{
    node->in_previous_frame = times_in_previous_frame(node, frame);
    node->before_frame = node->times;
    node->frame = frame;
}

struct mp_zone_extras *mp_zone_extras_of(struct mp_open_zone *zone)
{
    if (!zone->extras)
        zone->extras = g_new0(struct mp_zone_extras, 1);
    return zone->extras;
}

/* For the batch's last row. */
static struct mp_zone_details *begin_details(struct mp_zones *zones, const struct mp_zone_stack *stack,
                                             uint32_t depth, uint64_t frame)
{
    struct mp_zone_batch *batch = zones->batch;
    struct mp_zone_details *details = &batch->details[batch->details_count++];
    *details = (struct mp_zone_details){.row = batch->count - 1, .frame = zones->last_frame = frame};
    if (stack->track) {
        if (!stack->track->id || depth > stack->track->depth)
            mp_fiber_track_write(&stack->process->tracks, stack->track, zones->store, &zones->track_count,
                                 depth);
        details->fiber_id = stack->track->id;
    }
    return details;
}

/* The zone has just left the stack. */
static void take_extras(struct mp_zone_batch *batch, struct mp_zone_stack *stack,
                        const struct mp_open_zone *zone, struct mp_zone_details *details)
{
    g_autofree struct mp_zone_extras *extras = zone->extras;
    g_autofree char *name = extras->name, *text = extras->text;
    details->flags = extras->flags;
    details->color = extras->color;
    details->value = extras->value;
    details->suspended_ns = extras->suspended_ns;
    details->name_bytes = copy_text(batch, name);
    details->text_bytes = copy_text(batch, text);
    /* As for its total. */
    if (zone->node->active == 0 || zone->node->depth < MP_MAX_NODE_DEPTH)
        zone->node->suspended_ns += extras->suspended_ns;
    if (extras->suspended_ns && stack->top != stack->bottom)
        mp_zone_extras_of(stack->top)->suspended_ns += extras->suspended_ns;
}

void mp_zones_add_details(struct mp_zones *zones, struct mp_zone_stack *stack,
                          const struct mp_open_zone *zone)
{
    struct mp_zone_details *details =
        begin_details(zones, stack, (uint32_t)(stack->top - stack->bottom), zone->frame);
    details->alloc_count = zone->allocated.count;
    details->alloc_bytes = zone->allocated.bytes;
    if (zone->extras)
        take_extras(zones->batch, stack, zone, details);
    details->fiber_name_bytes = copy_text(zones->batch, stack->fiber_name);
    if (zones->batch->text_bytes > MP_ZONE_TEXT_BYTES - 2 * MAX_ZONE_TEXT_BYTES)
        mp_zones_next_batch(zones);
}

void mp_zones_end_suspension(struct mp_zones *zones, struct mp_zone_stack *stack, uint64_t start_ns,
                             uint64_t time_ns)
{
    struct mp_open_zone *zone = stack->top;
    uint64_t duration_ns = time_ns - start_ns;
    if (duration_ns == 0)
        return;
    zone->inner_ns += duration_ns;
    mp_zone_extras_of(zone)->suspended_ns += duration_ns;
    struct mp_zone_batch *batch = zones->batch;
    mp_zones_add_row(batch, (struct mp_zone_row){.id = ++zones->zone_count,
                                                 .parent_id = zone->id,
                                                 .start_ns = start_ns,
                                                 .duration_ns = duration_ns,
                                                 .self_ns = duration_ns});
    struct mp_zone_details *details = begin_details(zones, stack, 0, zones->last_frame);
    details->value = zone->node->memory.id;
    details->suspended_ns = duration_ns;
    if (batch->count == MP_ZONE_ROWS)
        mp_zones_next_batch(zones);
}

static void move_zone(struct mp_open_zone *zone, struct mp_zone_node *node)
{
    zone->node->active--;
    zone->node = node;
    node->active++;
}

void mp_zones_move_to_thread(struct mp_zones *zones, struct mp_zone_stack *stack, uint32_t thread_id,
                             uint64_t time_ns)
{
    struct mp_open_zone *innermost = stack->top;
    stack->thread_id = thread_id;
    memset(stack->known_roots, 0, sizeof stack->known_roots);
    for (stack->top = stack->bottom; stack->top != innermost; stack->top++) {
        struct mp_open_zone *zone = stack->top + 1;
        struct mp_zone_node *node = find_node(zones, stack, stack->top->node, zone->node->site_id);
        if (!node) {
            report_limit(zones, time_ns);
            stack->top = innermost;
            stack->skipped += (uint32_t)(stack->top - stack->bottom);
            mp_zones_abandon(zones, stack, time_ns);
            return;
        }
        move_zone(zone, node);
    }
}

struct mp_open_zone *mp_zones_find(const struct mp_zone_stack *stack, uint64_t token)
{
    for (ptrdiff_t i = 0, count = MIN(stack->top - stack->bottom, MAX_END_SEARCH); i < count; i++) {
        if (stack->top[-i].token == token)
            return stack->top - i;
        if (stack->bottom[i + 1].token == token)
            return stack->bottom + i + 1;
    }
    return NULL;
}

void mp_zones_abandon(struct mp_zones *zones, struct mp_zone_stack *stack, uint64_t time_ns)
{
    while (stack->top != stack->bottom) {
        stack->top->node->open_calls++;
        mp_zone_extras_of(stack->top)->flags |= MP_ZONE_OPEN;
        mp_zones_close(zones, stack, time_ns);
    }
}

/* Moves the zone, and those running inside it, to where it would be had it begun with that name. */
static bool count_under_name(struct mp_zones *zones, struct mp_zone_stack *stack, struct mp_open_zone *zone,
                             const char *name, uint64_t time_ns)
{
    uint32_t site_id = mp_zone_names_find(zones->names, zone->node->site_id, name);
    if (!site_id) {
        const struct mp_zone_site *site = zone->node->site;
        g_autofree char *detail =
            g_strdup_printf("zone %s has too many names; calls with further ones count under that one, and "
                            "have their own only in the table zones",
                            site->declared_name ?: site->name);
        mp_problem_about(zones->problems, "limit", time_ns, detail);
        return false;
    }
    for (struct mp_open_zone *moved = zone; moved <= stack->top; moved++) {
        struct mp_zone_node *old = moved->node;
        struct mp_zone_node *node =
            find_node(zones, stack, moved[-1].node, moved == zone ? site_id : old->site_id);
        if (!node || node == old)
            break;
        if (!old->has_renamed_calls)
            mp_zone_usage_touch(&old->memory);
        old->has_renamed_calls = true;
        move_zone(moved, node);
    }
    return zone->node->site_id == site_id;
}

void mp_zones_describe(struct mp_zones *zones, struct mp_zone_stack *stack, const struct mp_note *note,
                       uint64_t time_ns)
{
    struct mp_open_zone *zone = mp_zones_find(stack, note->values[0]);
    if (!zone)
        return;
    if (note->kind == MP_NOTE_ZONE_NAME && note->values[1] &&
        count_under_name(zones, stack, zone, note->text, time_ns)) {
        if (zone->extras)
            g_clear_pointer(&zone->extras->name, g_free);
        return;
    }
    struct mp_zone_extras *extras = mp_zone_extras_of(zone);
    if (note->kind == MP_NOTE_ZONE_NAME) {
        g_free(extras->name);
        extras->name = g_strdup(note->text);
    } else if (note->kind == MP_NOTE_ZONE_TEXT) {
        g_autofree char *earlier = extras->text;
        bool fits = !earlier || strlen(earlier) + strlen(note->text) < MAX_ZONE_TEXT_BYTES;
        extras->text =
            !earlier ? g_strdup(note->text) : g_strjoin("\n", earlier, fits ? note->text : NULL, NULL);
    } else if (note->kind == MP_NOTE_ZONE_VALUE) {
        extras->value = note->values[1];
        extras->flags |= MP_ZONE_HAS_VALUE;
    } else {
        extras->color = (uint32_t)note->values[1];
    }
}

GArray *mp_zones_by_name(const struct mp_process_zones *process)
{
    GArray *rows = g_array_new(false, true, sizeof(memprof_zone_times));
    g_autoptr(GHashTable) row_numbers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < process->nodes->len; i++) {
        const struct mp_zone_node *node = process->nodes->pdata[i];
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(row_numbers, node->site->name));
        if (!number) {
            number = g_array_set_size(rows, rows->len + 1)->len;
            g_hash_table_insert(row_numbers, (char *)node->site->name, GUINT_TO_POINTER(number));
        }
        memprof_zone_times *row = &g_array_index(rows, memprof_zone_times, number - 1);
        struct mp_zone_times in_frame = times_in_previous_frame(node, process->frame);
        g_strlcpy(row->name, node->site->name, sizeof row->name);
        row->calls += node->times.calls;
        row->total_ns += node->name_recurs ? 0 : node->times.total_ns;
        row->self_ns += node->times.self_ns;
        row->frame_calls += in_frame.calls;
        row->frame_total_ns += node->name_recurs ? 0 : in_frame.total_ns;
        row->frame_self_ns += in_frame.self_ns;
    }
    return rows;
}

static void write_node(struct mp_store *store, const struct mp_zone_node *node)
{
    const struct mp_zone_site *site = node->site;
    const struct mp_zone_times *times = &node->times;
    const struct mp_usage *usage = &node->memory.usage;
    MP_STORE(store, zone_node, .id = node->memory.id, .parent_id = node->parent_id,
             .thread_id = node->thread_id, .name = site->name, .path = node->path,
             .declared_name = site->declared_name, .declared_path = node->declared_path,
             .has_renamed_calls = node->has_renamed_calls, .path_id = node->path_id, .depth = node->depth,
             .recursive = node->site_recurs, .function = site->function, .file = site->file,
             .line = site->line, .color = site->color, .calls = times->calls, .open_calls = node->open_calls,
             .total_ns = times->total_ns, .self_ns = times->self_ns, .suspended_ns = node->suspended_ns,
             .min_ns = (int64_t)node->min_ns, .max_ns = times->calls ? (int64_t)node->max_ns : -1,
             .alloc_count = usage->total.count, .alloc_bytes = usage->total.bytes,
             .live_bytes = usage->live.bytes, .unfreed_bytes = usage->unfreed.bytes);
}

void mp_zones_write(struct mp_zones *zones)
{
    for (guint i = 0; i < zones->changed->len; i++) {
        struct mp_zone_node *node =
            (void *)((char *)zones->changed->pdata[i] - offsetof(struct mp_zone_node, memory));
        node->memory.changed = false;
        write_node(zones->store, node);
    }
    g_ptr_array_set_size(zones->changed, 0);
    if (zones->batch->count)
        mp_zones_next_batch(zones);
}
