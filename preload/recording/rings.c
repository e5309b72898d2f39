#include "preload/recording/rings.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "preload/session/own_memory.h"
#include "preload/session/pending_mappings.h"
#include "wire/hash.h"

enum { MAX_RINGS_A_SEGMENT = 16, RING_BYTES_A_FREQUENT_BYTE = 16, PROBES_A_CLAIM = 16, RETRY_NS = 100000000 };

struct mp_ring_list *mp_rings;

bool mp_rings_init(void)
{
    mp_rings = mp_pages_wiped_on_fork(sizeof *mp_rings);
    return mp_rings != NULL;
}

void mp_rings_after_fork(void)
{
    /* Emulators accept MADV_WIPEONFORK and ignore it. */
    if (mp_process->pid == getpid())
        return;
    for (struct mp_thread_state *thread = mp_rings->threads, *next; thread; thread = next) {
        next = thread->next;
        memset(thread, 0, sizeof *thread);
    }
    memset(mp_rings, 0, sizeof *mp_rings);
}

/* The first threads are usually the busy ones, and get the most room. */
static struct mp_segment_header plan_segment(uint32_t existing)
{
    if (existing == 0)
        return (struct mp_segment_header){.ring_count = 1, .ring_bytes = 1968 << 10, .slot_count = 1 << 17};
    uint32_t count = existing < MAX_RINGS_A_SEGMENT ? existing : MAX_RINGS_A_SEGMENT;
    if (existing < 8)
        return (struct mp_segment_header){
            .ring_count = count, .ring_bytes = 640 << 10, .slot_count = 1 << 17};
    return (struct mp_segment_header){.ring_count = count, .ring_bytes = 200 << 10, .slot_count = 1 << 13};
}

static bool add_rings(void)
{
    if (mp_process_may_not_remap)
        return false;
    struct mp_segment_header segment = plan_segment(mp_rings->thread_count);
    segment.kind = MP_SEGMENT_RINGS;
    size_t stride = mp_ring_stride(segment.ring_bytes);
    size_t frequent_bytes = segment.ring_bytes / RING_BYTES_A_FREQUENT_BYTE;
    size_t table_bytes = segment.slot_count * sizeof(uint64_t) + frequent_bytes;
    size_t private_bytes = segment.ring_count * (sizeof(struct mp_thread_state) + table_bytes);
    struct mp_thread_state *threads = mp_pages_wiped_on_fork(private_bytes);
    mp_segment_id id;
    char *rings = threads ? (char *)mp_process_add_rings(&segment, &id) : NULL;
    if (!rings) {
        if (threads)
            mp_own_memory_unmap(threads, private_bytes);
        return false;
    }
    mp_pending_mappings_add_own((struct mp_segment_header *)rings - 1, mp_segment_bytes(id),
                                MP_MAPPING_RINGS);
    /* Huge pages would make resident the many parts that are never touched. */
    madvise(threads, private_bytes, MADV_NOHUGEPAGE);
    char *tables = (char *)(threads + segment.ring_count);
    for (size_t i = 0; i < segment.ring_count; i++) {
        struct mp_thread_state *thread = &threads[i];
        thread->ring = (struct mp_ring *)(rings + i * stride);
        thread->ring_bytes = segment.ring_bytes;
        thread->cursor = thread->ring->words;
        uint64_t *hashes = (uint64_t *)(tables + i * table_bytes);
        mp_origin_table_init(&thread->origins, hashes, segment.slot_count);
        mp_frequent_stacks_init(&thread->walker.frequent, hashes + segment.slot_count, frequent_bytes);
        thread->next = mp_rings->threads;
        mp_rings->threads = thread;
    }
    mp_rings->thread_count += segment.ring_count;
    return true;
}

/* A thread allocates even after its last destructor, so its ring is taken back only once it is gone. */
static struct mp_thread_state *find_unused_ring(const void *owner)
{
    for (struct mp_thread_state *thread = mp_rings->threads; thread; thread = thread->next)
        if (thread->tid == 0 || (owner && thread->owner == owner))
            return thread;
    for (uint32_t i = 0;
         mp_rings->threads && !mp_process_may_not_signal && i < PROBES_A_CLAIM && i < mp_rings->thread_count;
         i++) {
        struct mp_thread_state *thread =
            mp_rings->next_to_probe ? mp_rings->next_to_probe : mp_rings->threads;
        mp_rings->next_to_probe = thread->next;
        if (syscall(SYS_tgkill, mp_process->pid, thread->tid, 0) != 0 && errno == ESRCH)
            return thread;
    }
    return NULL;
}

struct mp_thread_state *mp_rings_claim(const void *owner)
{
    if (mp_rings->retry_ns && mp_monotonic_ns() < mp_rings->retry_ns)
        return NULL;
    mp_lock_acquire(&mp_process->lock);
    struct mp_thread_state *thread = find_unused_ring(owner);
    if (!thread && add_rings())
        thread = mp_rings->threads;
    if (thread) {
        thread->tid = gettid();
        /* A zone may end on another thread, or in a forked child, so all count from places far apart. */
        thread->zone_token = (uint32_t)(mp_hash_mix(mp_id_base, (uint64_t)thread->tid) >> 32);
        thread->fiber_key = 0;
        thread->owner = owner;
        thread->interrupt = NULL;
        thread->gate = 0;
    } else {
        if (!mp_rings->retry_ns && mp_process_is_recording())
            mp_process_say("cannot get shared memory for a thread", "; its events are lost");
        mp_rings->retry_ns = mp_monotonic_ns() + RETRY_NS;
    }
    mp_lock_release(&mp_process->lock);
    return thread;
}
