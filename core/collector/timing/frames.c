#include "core/collector/timing/frames.h"

#include "core/store/schema/frames.h"

enum { KNOWN_WINDOWS = 32 };

struct window {
    uint64_t id, frame; /* the frame that followed its last swap */
};

struct frame_set {
    uint64_t frame, start_ns;
    struct mp_amount allocated_before;
    int64_t previous_alloc_count;
    bool running;
};

struct mp_frame_sets {
    struct mp_store *store;
    struct mp_problems *problems;
    uint32_t process_id;
    uint64_t start_ns;
    GHashTable *by_name;
    unsigned written_sources; /* a bit for each */
    bool has_own_marks;
    struct window *windows; /* NULL until the first swap */
};

struct mp_frame_sets *mp_frame_sets_new(struct mp_store *store, struct mp_problems *problems,
                                        uint32_t process_id, uint64_t start_ns)
{
    struct mp_frame_sets sets = {store, problems, process_id, start_ns,
                                 .by_name = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&sets, sizeof sets);
}

void mp_frame_sets_free(struct mp_frame_sets *sets)
{
    g_hash_table_unref(sets->by_name);
    g_free(sets->windows);
    g_free(sets);
}

static struct frame_set *find_set(struct mp_frame_sets *sets, const struct mp_frame_mark *mark)
{
    struct frame_set *set = g_hash_table_lookup(sets->by_name, mark->set);
    if (!set) {
        /* The first boundary ends a frame that began with the process. */
        set = g_new0(struct frame_set, 1);
        set->running = mark->edge == MEMPROF_FRAME_BOUNDARY || (!mark->set && mark->frame_on);
        set->start_ns = sets->start_ns;
        g_hash_table_insert(sets->by_name, (char *)mark->set, set);
    }
    return set;
}

/* Where several windows are swapped in turn, a frame is one round. A new window may have replaced another. */
static bool ends_round(struct mp_frame_sets *sets, uint64_t id, uint64_t frame)
{
    if (!sets->windows)
        sets->windows = g_new0(struct window, KNOWN_WINDOWS);
    struct window *window = sets->windows, *oldest = window, *end = window + KNOWN_WINDOWS;
    for (; window < end && !(window->frame && window->id == id); window++)
        oldest = window->frame < oldest->frame ? window : oldest;
    bool ends = window == end || window->frame == frame;
    *(window == end ? oldest : window) = (struct window){id, frame + ends};
    return ends;
}

/*
 * The first mark that comes after swaps may belong to the last of them, or end a frame that is yet to be
 * swapped. Only the work in between tells which.
 */
static bool has_worked_since_swap(const struct frame_set *set, const struct mp_frame_mark *mark)
{
    return (mark->allocated.count - set->allocated_before.count) * 2 > set->previous_alloc_count;
}

static bool counts_in_main_set(struct mp_frame_sets *sets, struct frame_set *set,
                               const struct mp_frame_mark *mark)
{
    if (mark->frame_on)
        return mark->source != MP_MARKED_BY_PROGRAM;
    if (mark->source != MP_MARKED_BY_PROGRAM)
        return !sets->has_own_marks && ends_round(sets, mark->window, set->frame);
    bool takes_over = sets->windows && !sets->has_own_marks;
    sets->has_own_marks = true;
    if (takes_over && mark->edge == MEMPROF_FRAME_START)
        set->running = false;
    return !takes_over || mark->edge != MEMPROF_FRAME_BOUNDARY || has_worked_since_swap(set, mark);
}

static void write_source(struct mp_frame_sets *sets, const struct mp_frame_mark *mark, uint64_t frame)
{
    if (sets->written_sources & 1U << mark->source)
        return;
    sets->written_sources |= 1U << mark->source;
    bool is_swap = mark->source < MP_SWAPS;
    g_autofree char *chosen = mark->frame_on ? g_utf8_make_valid(mark->frame_on, -1) : NULL;
    MP_STORE(sets->store, frame_source, .process_id = sets->process_id, .first_frame = frame,
             .kind = chosen    ? "function"
                     : is_swap ? "swap"
                               : "mark",
             .function = is_swap ? mp_swap_name(mark->source) : chosen);
}

uint64_t mp_frame_sets_mark(struct mp_frame_sets *sets, const struct mp_frame_mark *mark)
{
    struct frame_set *set = find_set(sets, mark);
    if (!mark->set && !counts_in_main_set(sets, set, mark))
        return set->frame;
    const char *name = mark->set ? mark->set : "";
    if (mark->edge != MEMPROF_FRAME_BOUNDARY && set->running != (mark->edge == MEMPROF_FRAME_END) &&
        !mark->resumed_ns) {
        g_autofree char *detail =
            g_strdup_printf("the starts and ends of frame set '%s' do not pair up", name);
        mp_problem_about(sets->problems, "unbalanced_frame", mark->time_ns, detail);
    }
    if (set->running && mark->edge != MEMPROF_FRAME_START) {
        struct mp_amount allocated = mp_amount_less(mark->allocated, set->allocated_before);
        /* Across a pause, the marks in between were not seen. */
        if (set->start_ns > mark->resumed_ns)
            MP_STORE(sets->store, frame, .frame_set = name, .process_id = sets->process_id,
                     .frame = set->frame, .start_ns = set->start_ns,
                     .duration_ns = mark->time_ns - set->start_ns, .alloc_count = allocated.count,
                     .alloc_bytes = allocated.bytes);
        if (!mark->set)
            write_source(sets, mark, set->frame);
        set->previous_alloc_count = allocated.count;
        set->frame++;
    }
    set->running = mark->edge != MEMPROF_FRAME_END;
    set->start_ns = mark->time_ns;
    set->allocated_before = mark->allocated;
    return set->frame;
}
