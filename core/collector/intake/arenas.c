#include "core/collector/intake/arenas.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wire/member_record.h"
#include "wire/ring.h"

struct mp_known_arena *mp_known_arena_new(int fd, int presence_fd, pid_t first_pid)
{
    struct stat status = {0};
    fstat(fd, &status);
    struct mp_known_arena *arena = g_new(struct mp_known_arena, 1);
    *arena = (struct mp_known_arena){.inode = status.st_ino,
                                     .presence_fd = presence_fd,
                                     .first_pid = first_pid,
                                     .processes = g_hash_table_new(NULL, NULL),
                                     .references = 1};
    if (mp_arena_open(&arena->view, fd, (uint64_t)status.st_size))
        return arena;
    mp_known_arena_unref(arena);
    errno = ENOMEM;
    return NULL;
}

struct mp_known_arena *mp_known_arena_ref(struct mp_known_arena *arena)
{
    arena->references++;
    return arena;
}

void mp_known_arena_unref(struct mp_known_arena *arena)
{
    if (--arena->references)
        return;
    if (arena->presence_fd >= 0)
        close(arena->presence_fd);
    mp_arena_close(&arena->view);
    g_hash_table_unref(arena->processes);
    g_free(arena->command);
    g_free(arena);
}

bool mp_known_arena_is_deserted(struct mp_known_arena *arena)
{
    /* The kernel refuses this seal while any process has the file mapped, whoever and wherever that is. */
    if (arena->presence_fd >= 0 && arena->is_handed_over &&
        (fcntl(arena->presence_fd, F_ADD_SEALS, F_SEAL_WRITE) == 0 || errno != EBUSY)) {
        close(arena->presence_fd);
        arena->presence_fd = -1;
    }
    return arena->presence_fd < 0;
}

static bool makes_sense(const struct mp_segment_header *header, size_t size_bytes)
{
    if (header->kind == MP_SEGMENT_PROCESS)
        return size_bytes >= sizeof(struct mp_member_record);
    bool has_rings = header->kind == MP_SEGMENT_RINGS
                         ? header->slot_count - 1 <= MP_SLOT_MASK
                         : header->kind == MP_SEGMENT_RESERVE && header->ring_bytes == MP_RESERVE_RING_BYTES;
    return has_rings && header->ring_bytes % 64 == 0 && header->ring_count > 0 &&
           header->ring_count <= (size_bytes - sizeof *header) / mp_ring_stride(header->ring_bytes);
}

const char *mp_known_arena_take_new(struct mp_known_arena *arena, GPtrArray *segments)
{
    _Atomic mp_segment_id *newest = &arena->view.header->newest;
    guint first = segments->len;
    for (mp_segment_id id = *newest ? atomic_exchange(newest, 0) : 0; id;) {
        errno = 0;
        struct mp_segment_header *memory = mp_arena_map(&arena->view, id);
        if (!memory)
            return errno ? "the collector has no room to map more memory (ulimit -v, vm.max_map_count)"
                         : MP_OVERWRITTEN;
        struct mp_segment segment = {arena, id, *memory, memory + 1, .references = 1};
        atomic_signal_fence(memory_order_seq_cst);
        /* So that a list that goes round in a circle ends here. */
        memory->kind = 0;
        if (!makes_sense(&segment.header, mp_segment_bytes(id)))
            return MP_OVERWRITTEN;
        mp_known_arena_ref(arena);
        arena->is_handed_over = true;
        g_ptr_array_insert(segments, (int)first, g_memdup2(&segment, sizeof segment));
        id = segment.header.older;
    }
    return NULL;
}

struct mp_segment *mp_segment_ref(struct mp_segment *segment)
{
    segment->references++;
    return segment;
}

void mp_segment_unref(struct mp_segment *segment)
{
    if (--segment->references)
        return;
    mp_arena_give_back(&segment->arena->view, (struct mp_segment_header *)segment->contents - 1, segment->id);
    mp_known_arena_unref(segment->arena);
    g_free(segment);
}
