#include "core/collector/ledger/zones.h"

#include <string.h>

#include "core/collector/ledger/problems.h"

enum {
    FIRST_STACK_ZONES = 16,
    MAX_NESTING = 1 << 20,
    MAX_PLACE_DEPTH =
        255, /* zones nested deeper share places, or paths would grow with the square of the depth */
    MAX_END_SEARCH = 1024,
    MAX_ZONE_TEXT_BYTES = 8 * MP_MAX_TEXT_BYTES,
};

/* What a program has said of a running zone. */
struct mp_zone_extras {
    uint32_t flags, color;
    uint64_t value;
    char *name, *text;
};

struct mp_place mp_outside_zones;

void mp_zones_next_batch(struct mp_ledger *ledger)
{
    ledger->last_zone_frame = 0;
    mp_finish_streaming();
    mp_store_put_zones(ledger->store, ledger->zones);
    ledger->zones = mp_store_take_zones(ledger->store);
}

void mp_zones_init(struct mp_ledger *ledger)
{
    mp_table_init(&ledger->places_by_key);
    ledger->orphaned_places = g_ptr_array_new();
    ledger->changed_places = g_ptr_array_new();
    ledger->zones = mp_store_take_zones(ledger->store);
}

void mp_zones_init_thread(struct mp_thread *thread)
{
    thread->zone = thread->zones = g_new0(struct mp_open_zone, FIRST_STACK_ZONES);
    thread->zones_end = thread->zones + FIRST_STACK_ZONES;
    thread->zone->place = &mp_outside_zones;
}

static struct mp_place *add_place(struct mp_ledger *ledger, const struct mp_thread *thread,
                                  const struct mp_place *parent, uint16_t site_id)
{
    struct mp_place *place = g_new0(struct mp_place, 1);
    place->id = ++ledger->place_count;
    place->site_id = site_id;
    place->parent = parent;
    place->parent_id = parent->id;
    place->site = mp_name_zone_site(ledger->names, site_id);
    place->thread_id = thread->id;
    place->depth = parent->id ? parent->depth + 1 : 0;
    place->path =
        parent->id ? g_strconcat(parent->path, "/", place->site->name, NULL) : g_strdup(place->site->name);
    place->min_ns = UINT64_MAX;
    for (const struct mp_place *outer = parent; outer->id; outer = outer->parent)
        place->recursive |= outer->site->name == place->site->name;
    g_ptr_array_add(thread->process->places, place);
    mp_zones_touch(ledger, place);
    return place;
}

/* NULL when there are too many. */
static struct mp_place *find_place(struct mp_ledger *ledger, const struct mp_thread *thread, uint16_t site_id)
{
    const struct mp_place *parent = thread->zone->place;
    if (MP_UNLIKELY(parent->depth == MAX_PLACE_DEPTH))
        parent = parent->parent;
    uint64_t key = (parent->id ? parent->id : (uint64_t)thread->id << MP_PLACE_BITS) << 16 | site_id;
    struct mp_slot *slot = mp_table_probe(&ledger->places_by_key, key);
    if (MP_LIKELY(slot->key))
        return slot->pointer;
    if (ledger->place_count == (1 << MP_PLACE_BITS) - 1)
        return NULL;
    struct mp_place *place = add_place(ledger, thread, parent, site_id);
    place->key = key;
    mp_table_fill(&ledger->places_by_key, slot, (struct mp_slot){.key = key, .pointer = place});
    return place;
}

static bool grow_stack(struct mp_thread *thread)
{
    size_t count = (size_t)(thread->zones_end - thread->zones);
    if (count >= MAX_NESTING)
        return false;
    thread->zones = g_renew(struct mp_open_zone, thread->zones, 2 * count);
    thread->zone = thread->zones + count - 1;
    thread->zones_end = thread->zones + 2 * count;
    return true;
}

struct mp_place *mp_zones_prepare(struct mp_ledger *ledger, struct mp_thread *thread, uint16_t site_id,
                                  uint64_t time_ns)
{
    struct mp_place *place = find_place(ledger, thread, site_id), *outer = thread->zone->place;
    if (!place || (thread->zone + 1 == thread->zones_end && !grow_stack(thread))) {
        thread->zones_skipped++;
        mp_problem_about(ledger, "limit", time_ns,
                         "zones past four million places in the zone tree, or a million deep, were left out");
        return NULL;
    }
    if (outer->id)
        outer->known_children[site_id % MP_KNOWN_CHILDREN] = place;
    return place;
}

static uint32_t move_text(struct mp_zone_batch *batch, char *text)
{
    uint32_t length = text ? (uint32_t)strlen(text) : 0;
    if (length)
        memcpy(batch->text + batch->text_bytes, text, length);
    batch->text_bytes += length;
    g_free(text);
    return length;
}

static struct mp_zone_times times_between(struct mp_zone_times later, struct mp_zone_times earlier)
{
    return (struct mp_zone_times){later.calls - earlier.calls, later.total_ns - earlier.total_ns,
                                  later.self_ns - earlier.self_ns};
}

/* What the place gathered in the frame before `frame`. */
static struct mp_zone_times times_in_previous_frame(const struct mp_place *place, uint64_t frame)
{
    if (place->frame == frame)
        return place->in_previous_frame;
    return place->frame + 1 == frame ? times_between(place->times, place->before_frame)
                                     : (struct mp_zone_times){0};
}

void mp_zones_enter_frame(struct mp_place *place, uint64_t frame)
{
    place->in_previous_frame = times_in_previous_frame(place, frame);
    place->before_frame = place->times;
    place->frame = frame;
}

void mp_zones_add_details(struct mp_ledger *ledger, const struct mp_open_zone *zone)
{
    struct mp_zone_batch *batch = ledger->zones;
    struct mp_zone_details *details = &batch->details[batch->details_count++];
    *details = (struct mp_zone_details){.row = batch->count - 1,
                                        .frame = ledger->last_zone_frame = zone->frame,
                                        .alloc_count = zone->allocated.count,
                                        .alloc_bytes = zone->allocated.bytes};
    struct mp_zone_extras *extras = zone->extras;
    if (!extras)
        return;
    details->flags = extras->flags;
    details->color = extras->color;
    details->value = extras->value;
    details->name_bytes = move_text(batch, extras->name);
    details->text_bytes = move_text(batch, extras->text);
    g_free(extras);
    if (batch->text_bytes > MP_ZONE_TEXT_BYTES - 2 * MAX_ZONE_TEXT_BYTES)
        mp_zones_next_batch(ledger);
}

static struct mp_zone_extras *extras_of(struct mp_open_zone *zone)
{
    if (!zone->extras)
        zone->extras = g_new0(struct mp_zone_extras, 1);
    return zone->extras;
}

static struct mp_open_zone *find_zone(const struct mp_thread *thread, uint64_t token)
{
    for (struct mp_open_zone *zone = thread->zone;
         zone != thread->zones && thread->zone - zone < MAX_END_SEARCH; zone--)
        if (zone->token == token)
            return zone;
    return NULL;
}

/* Ends the zones inside the one that is ending. False if that one is not running. */
bool mp_zones_recover_balance(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t token,
                              uint64_t time_ns)
{
    const struct mp_open_zone *zone = find_zone(thread, token);
    if (zone) {
        g_autofree char *detail =
            g_strdup_printf("zone %s was still running when %s ended, and was ended with it",
                            thread->zone->place->site->name, zone->place->site->name);
        mp_problem_about(ledger, "unbalanced_zone", time_ns, detail);
        while (thread->zone != zone)
            mp_zones_close(ledger, thread, time_ns);
    } else if (thread->zones_skipped) {
        thread->zones_skipped--;
    } else if (!thread->process->forked) {
        /* A forked child ends the zones that were running in its parent. */
        mp_problem_about(ledger, "unbalanced_zone", time_ns,
                         "a zone was ended that was not running on that thread");
    }
    return zone != NULL;
}

void mp_zones_abandon(struct mp_ledger *ledger, struct mp_thread *thread, uint64_t time_ns)
{
    while (thread->zone != thread->zones) {
        thread->zone->place->open_calls++;
        extras_of(thread->zone)->flags |= MP_ZONE_OPEN;
        mp_zones_close(ledger, thread, time_ns);
    }
}

void mp_zones_describe(struct mp_thread *thread, const struct mp_note *note)
{
    struct mp_open_zone *zone = find_zone(thread, note->values[0]);
    if (!zone)
        return;
    struct mp_zone_extras *extras = extras_of(zone);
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

GArray *mp_zones_by_name(const struct mp_process *process)
{
    GArray *rows = g_array_new(false, true, sizeof(memprof_zone_times));
    g_autoptr(GHashTable) row_numbers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < process->places->len; i++) {
        const struct mp_place *place = process->places->pdata[i];
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(row_numbers, place->site->name));
        if (!number) {
            number = g_array_set_size(rows, rows->len + 1)->len;
            g_hash_table_insert(row_numbers, (char *)place->site->name, GUINT_TO_POINTER(number));
        }
        memprof_zone_times *row = &g_array_index(rows, memprof_zone_times, number - 1);
        struct mp_zone_times in_frame = times_in_previous_frame(place, process->frame);
        g_strlcpy(row->name, place->site->name, sizeof row->name);
        row->calls += place->times.calls;
        row->total_ns += place->recursive ? 0 : place->times.total_ns;
        row->self_ns += place->times.self_ns;
        row->frame_calls += in_frame.calls;
        row->frame_total_ns += place->recursive ? 0 : in_frame.total_ns;
        row->frame_self_ns += in_frame.self_ns;
    }
    return rows;
}

static void write_place(struct mp_store *store, const struct mp_place *place)
{
    const struct mp_zone_site *site = place->site;
    const struct mp_zone_times *times = &place->times;
    mp_store_row(
        store, "REPLACE INTO zone_places VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "izittiittzziiiinniii", (int64_t)place->id, (int64_t)place->parent_id, (int64_t)place->thread_id,
        site->name, place->path, (int64_t)place->depth, (int64_t)place->recursive, site->function, site->file,
        (int64_t)site->line, (int64_t)site->color, times->calls, place->open_calls, times->total_ns,
        times->self_ns, (int64_t)place->min_ns, times->calls ? (int64_t)place->max_ns : -1,
        place->counts.total.count, place->counts.total.bytes, place->counts.live.bytes);
}

void mp_zones_write(struct mp_ledger *ledger)
{
    for (guint i = 0; i < ledger->changed_places->len; i++) {
        struct mp_place *place = ledger->changed_places->pdata[i];
        place->changed = false;
        write_place(ledger->store, place);
    }
    g_ptr_array_set_size(ledger->changed_places, 0);
    if (ledger->zones->count)
        mp_zones_next_batch(ledger);
}
