#include "core/collector/timing/frames.h"

#include "core/store/schema/frames.h"

struct frame_set {
    uint64_t frame, start_ns;
    struct mp_amount allocated_before;
    bool running;
};

struct mp_frame_sets {
    struct mp_store *store;
    struct mp_problems *problems;
    uint32_t process_id;
    uint64_t start_ns;
    GHashTable *by_name;
};

struct mp_frame_sets *mp_frame_sets_new(struct mp_store *store, struct mp_problems *problems,
                                        uint32_t process_id, uint64_t start_ns)
{
    struct mp_frame_sets sets = {store, problems, process_id, start_ns,
                                 g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&sets, sizeof sets);
}

void mp_frame_sets_free(struct mp_frame_sets *sets)
{
    g_hash_table_unref(sets->by_name);
    g_free(sets);
}

static struct frame_set *find_set(struct mp_frame_sets *sets, const struct mp_frame_mark *mark)
{
    struct frame_set *set = g_hash_table_lookup(sets->by_name, mark->set);
    if (!set) {
        /* The first boundary ends a frame that began with the process. */
        set = g_new0(struct frame_set, 1);
        set->running = mark->edge == MEMPROF_FRAME_BOUNDARY;
        set->start_ns = sets->start_ns;
        g_hash_table_insert(sets->by_name, (char *)mark->set, set);
    }
    return set;
}

uint64_t mp_frame_sets_mark(struct mp_frame_sets *sets, const struct mp_frame_mark *mark)
{
    struct frame_set *set = find_set(sets, mark);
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
        set->frame++;
    }
    set->running = mark->edge != MEMPROF_FRAME_END;
    set->start_ns = mark->time_ns;
    set->allocated_before = mark->allocated;
    return set->frame;
}
