#include "core/collector/intake/members.h"

/* The longest that a process may take to show itself, in an arena whose presence page we cannot ask. */
#define MAX_UNANNOUNCED_NS UINT64_C(60000000000)

struct mp_members {
    struct mp_intake *intake;
    struct mp_modules *modules;
    struct mp_control *control;
    GAsyncQueue *new_arenas;
    GPtrArray *arenas, *new_members, *new_segments;
    const char *failure;
};

static void read_rings(struct mp_member *member, const struct mp_segment *segment)
{
    const struct mp_segment_header *header = &segment->header;
    for (size_t i = 0; i < header->ring_count; i++) {
        struct mp_ring_reader *reader = g_new(struct mp_ring_reader, 1);
        mp_ring_reader_init(
            reader, member->process,
            (struct mp_ring *)((char *)segment->contents + i * mp_ring_stride(header->ring_bytes)),
            header->ring_bytes, header->slot_count);
        reader->owner = &member->owner;
        g_ptr_array_add(member->readers, reader);
        mp_intake_add(member->members->intake, reader);
    }
}

static struct mp_segment *take_reserve(struct mp_ring_owner *owner, mp_segment_id id)
{
    struct mp_member *member = (struct mp_member *)owner;
    struct mp_segment *reserve = NULL;
    if (g_hash_table_steal_extended(member->reserves, GUINT_TO_POINTER(id), NULL, (void **)&reserve))
        member->members->control->unread_reserves--;
    return reserve;
}

static uint32_t open_late_module(struct mp_ring_owner *owner, uint32_t index)
{
    const struct mp_member *member = (struct mp_member *)owner;
    struct mp_known_arena *arena = member->segment->arena;
    if (!arena->late_module_ids[index]) {
        struct mp_late_module late = arena->view.header->late_modules[index];
        atomic_signal_fence(memory_order_seq_cst);
        late.name[sizeof late.name - 1] = '\0';
        const struct mp_module_file *file =
            mp_modules_marked(member->members->modules, member->pid, &late.mark, late.name);
        arena->late_module_ids[index] = file ? (uint16_t)file->id : 0;
    }
    return arena->late_module_ids[index];
}

static void free_reader(void *reader)
{
    mp_ring_reader_destroy(reader);
    g_free(reader);
}

static struct mp_member *new_member(struct mp_members *members, struct mp_segment *segment)
{
    struct mp_member_record *record = (void *)((struct mp_segment_header *)segment->contents - 1);
    struct mp_member member = {
        .owner = {take_reserve, open_late_module},
        .members = members,
        .segment = segment,
        .record = record,
        .facts = record->facts,
        .ring_segments = g_ptr_array_new_with_free_func((GDestroyNotify)mp_segment_unref),
        .readers = g_ptr_array_new_with_free_func(free_reader),
        .reserves = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)mp_segment_unref)};
    return g_memdup2(&member, sizeof member);
}

static void add_segment(struct mp_members *members, struct mp_segment *segment)
{
    GHashTable *processes = segment->arena->processes;
    struct mp_member *member = g_hash_table_lookup(processes, GUINT_TO_POINTER(segment->header.process));
    if (segment->header.kind == MP_SEGMENT_PROCESS) {
        member = new_member(members, segment);
        g_hash_table_insert(processes, GUINT_TO_POINTER(segment->id), member);
        g_ptr_array_add(members->new_members, member);
    } else if (!member) {
        /* An earlier failure may have cut the list of segments short. */
        members->failure = members->failure ? members->failure : MP_OVERWRITTEN;
    } else if (segment->header.kind == MP_SEGMENT_RESERVE) {
        g_hash_table_insert(member->reserves, GUINT_TO_POINTER(segment->id), segment);
    } else {
        g_ptr_array_add(member->ring_segments, segment);
        if (member->process)
            read_rings(member, segment);
    }
}

static void find_segments(void *data)
{
    struct mp_members *members = data;
    for (void *arena; (arena = g_async_queue_try_pop(members->new_arenas));)
        g_ptr_array_add(members->arenas, arena);
    for (guint i = 0; i < members->arenas->len && !members->failure; i++)
        members->failure = mp_known_arena_take_new(members->arenas->pdata[i], members->new_segments);
    for (guint i = 0; i < members->new_segments->len; i++)
        add_segment(members, members->new_segments->pdata[i]);
    g_ptr_array_set_size(members->new_segments, 0);
}

struct mp_members *mp_members_new(struct mp_intake *intake, struct mp_modules *modules,
                                  struct mp_control *control)
{
    struct mp_members *members = g_new(struct mp_members, 1);
    *members = (struct mp_members){intake,
                                   modules,
                                   control,
                                   g_async_queue_new(),
                                   g_ptr_array_new(),
                                   g_ptr_array_new(),
                                   g_ptr_array_new(),
                                   NULL};
    mp_intake_set_ring_finder(intake, find_segments, members);
    return members;
}

void mp_members_add_arena(struct mp_members *members, struct mp_known_arena *arena)
{
    g_async_queue_push(members->new_arenas, mp_known_arena_ref(arena));
}

static int compare_starts(const void *a, const void *b)
{
    int64_t difference = (int64_t)((*(struct mp_member *const *)a)->facts.start_stamp -
                                   (*(struct mp_member *const *)b)->facts.start_stamp);
    return (difference > 0) - (difference < 0);
}

GPtrArray *mp_members_take_new(struct mp_members *members)
{
    find_segments(members);
    GPtrArray *found = members->new_members;
    members->new_members = g_ptr_array_new();
    g_ptr_array_sort(found, compare_starts);
    return found;
}

bool mp_members_any_present(struct mp_members *members)
{
    find_segments(members);
    for (guint i = 0; i < members->arenas->len; i++)
        if (!mp_known_arena_is_deserted(members->arenas->pdata[i]))
            return true;
    /* One may have come and gone between the two looks. */
    find_segments(members);
    return members->new_members->len > 0;
}

static bool has_nobody_left(struct mp_known_arena *arena)
{
    if (g_hash_table_size(arena->processes) || !arena->is_handed_over || !mp_known_arena_is_deserted(arena) ||
        arena->view.header->newest) {
        arena->empty_since_ns = 0;
        return false;
    }
    if (!arena->empty_since_ns)
        arena->empty_since_ns = mp_monotonic_ns();
    return arena->presence_fd != MP_PRESENCE_UNKNOWN ||
           mp_monotonic_ns() - arena->empty_since_ns > MAX_UNANNOUNCED_NS;
}

void mp_members_tidy(struct mp_members *members)
{
    for (guint i = members->arenas->len; i-- > 0;)
        if (has_nobody_left(members->arenas->pdata[i]))
            mp_known_arena_unref(g_ptr_array_remove_index_fast(members->arenas, i));
}

const char *mp_members_failure(const struct mp_members *members)
{
    return members->failure;
}

void mp_member_start_reading(struct mp_member *member, struct mp_process *process)
{
    member->process = process;
    for (guint i = 0; i < member->ring_segments->len; i++)
        read_rings(member, member->ring_segments->pdata[i]);
}

void mp_member_free(struct mp_member *member)
{
    struct mp_members *members = member->members;
    struct mp_known_arena *arena = member->segment->arena;
    for (guint i = 0; i < member->readers->len; i++)
        mp_intake_remove(members->intake, member->readers->pdata[i]);
    members->control->unread_reserves -= (int32_t)g_hash_table_size(member->reserves);
    g_hash_table_unref(member->reserves);
    g_ptr_array_unref(member->readers);
    g_ptr_array_unref(member->ring_segments);
    g_hash_table_remove(arena->processes, GUINT_TO_POINTER(member->segment->id));
    if (has_nobody_left(arena) && g_ptr_array_remove_fast(members->arenas, arena))
        mp_known_arena_unref(arena);
    mp_segment_unref(member->segment);
    g_free(member);
}
