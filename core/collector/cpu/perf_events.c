#include "core/collector/cpu/perf_events.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/collector/system/tasks.h"

enum {
    STACK_COPY_BYTES = 16 << 10,
    ALL_RINGS_BYTES = 16 << 20,
    MAX_RING_BYTES = 4 << 20,
    ALLOWED_RING_BYTES = 512 << 10, /* what any user may lock for each processor */
    MIN_RING_BYTES = 64 << 10,
    NS_PER_S = 1000000000,
};

/* The kernel cannot map an inherited event unless it is bound to a processor, so each has a ring. */
struct ring {
    struct perf_event_mmap_page *page;
    uint64_t head, tail;
    struct mp_perf_record next;
    uint64_t *joined; /* holds a record that wraps around the ring's end */
};

struct mp_perf_events {
    GArray *fds;
    GArray *rings;
    GHashTable *counters; /* enum mp_cpu_event by event id */
};

static struct perf_event_attr attributes_of(enum mp_cpu_event event, uint32_t hz)
{
    static const uint64_t configs[MP_CPU_EVENTS] = {
        PERF_COUNT_SW_CPU_CLOCK,           PERF_COUNT_HW_CPU_CYCLES,    PERF_COUNT_HW_INSTRUCTIONS,
        PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_CACHE_REFERENCES,
        PERF_COUNT_HW_CACHE_MISSES,
    };
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .config = configs[event],
        .sample_type = MP_PERF_SAMPLE_TYPE,
        .sample_id_all = 1,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    if (event != MP_CPU_CLOCK) {
        /* Together the counters interrupt as often as the clock. */
        attributes.type = PERF_TYPE_HARDWARE;
        attributes.freq = 1;
        attributes.sample_freq = MAX(hz / (MP_CPU_EVENTS - 1), 1);
        return attributes;
    }
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.sample_period = NS_PER_S / hz;
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = MP_PERF_REGISTERS;
    attributes.sample_stack_user = STACK_COPY_BYTES;
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
    return attributes;
}

static int open_event(struct mp_perf_events *events, enum mp_cpu_event event, uint32_t hz, pid_t tid, int cpu,
                      int group_fd)
{
    struct perf_event_attr attributes = attributes_of(event, hz);
    int fd = (int)MP_UNLESS_FATAL(SYS_perf_event_open, syscall(SYS_perf_event_open, &attributes, tid, cpu,
                                                               group_fd, PERF_FLAG_FD_CLOEXEC));
    uint64_t id = 0;
    if (fd >= 0)
        g_array_append_val(events->fds, fd);
    if (fd >= 0 && event != MP_CPU_CLOCK && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
        g_hash_table_insert(events->counters, GSIZE_TO_POINTER(id), GINT_TO_POINTER(event));
    return fd;
}

/* The two counters of a ratio form a group, so it stays right when the kernel has to take turns with them. */
static void open_counters(struct mp_perf_events *events, uint32_t hz, pid_t tid, int cpu, int ring_fd)
{
    for (int event = MP_CPU_CYCLES; event < MP_CPU_EVENTS; event += 2) {
        int leader = open_event(events, event, hz, tid, cpu, -1);
        int follower = leader < 0 ? -1 : open_event(events, event + 1, hz, tid, cpu, leader);
        if (follower >= 0) {
            ioctl(leader, PERF_EVENT_IOC_SET_OUTPUT, ring_fd);
            ioctl(follower, PERF_EVENT_IOC_SET_OUTPUT, ring_fd);
        }
    }
}

static bool add_ring(struct mp_perf_events *events, int fd, size_t ring_bytes)
{
    struct ring ring = {0};
    ring.page = mmap(NULL, getpagesize() + ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring.page == MAP_FAILED)
        return false;
    g_array_append_val(events->rings, ring);
    return true;
}

enum outcome { OPENED, REFUSED, NO_ROOM };

static enum outcome open_processor(struct mp_perf_events *events, const GArray *tids, uint32_t hz, int cpu,
                                   size_t ring_bytes)
{
    int ring_fd = -1;
    for (guint i = 0; i < tids->len; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        int fd = open_event(events, MP_CPU_CLOCK, hz, tid, cpu, -1);
        if (fd < 0 && (errno == ENODEV || errno == ESRCH)) /* the processor is offline, or the thread gone */
            continue;
        if (fd < 0)
            return REFUSED;
        if (ring_fd >= 0)
            ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd);
        else if (add_ring(events, fd, ring_bytes))
            ring_fd = fd;
        else
            return NO_ROOM;
        open_counters(events, hz, tid, cpu, ring_fd);
    }
    return OPENED;
}

static void explain_refusal(enum outcome outcome, int code, GError **error)
{
    g_autofree char *level = NULL;
    g_file_get_contents("/proc/sys/kernel/perf_event_paranoid", &level, NULL, NULL);
    g_autofree char *advice =
        outcome == NO_ROOM ? g_strdup("raise the sysctl kernel.perf_event_mlock_kb, or ulimit -l")
        : mp_seccomp_kills(SYS_perf_event_open)
            ? g_strdup("the program's seccomp filter forbids the call")
            : g_strdup_printf(
                  "the sysctl kernel.perf_event_paranoid (now %s) must be 2 or less, and a container's "
                  "seccomp profile must allow the call",
                  level ? g_strstrip(level) : "missing");
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code),
                "the CPU is not sampled: perf_event_open: %s; %s", g_strerror(code), advice);
}

static struct mp_perf_events *events_new(void)
{
    struct mp_perf_events *events = g_new(struct mp_perf_events, 1);
    events->fds = g_array_new(FALSE, FALSE, sizeof(int));
    events->rings = g_array_new(FALSE, FALSE, sizeof(struct ring));
    events->counters = g_hash_table_new(NULL, NULL);
    return events;
}

static void events_free(struct mp_perf_events *events)
{
    for (guint i = 0; i < events->rings->len; i++) {
        struct ring *ring = &g_array_index(events->rings, struct ring, i);
        munmap(ring->page, ring->page->data_offset + ring->page->data_size);
        g_free(ring->joined);
    }
    for (guint i = 0; i < events->fds->len; i++)
        close(g_array_index(events->fds, int, i));
    g_array_unref(events->fds);
    g_array_unref(events->rings);
    g_hash_table_unref(events->counters);
    g_free(events);
}

struct mp_perf_events *mp_perf_events_open(pid_t pid, uint32_t hz, GError **error)
{
    g_autoptr(GArray) tids = mp_tasks_list(pid);
    int processors = (int)sysconf(_SC_NPROCESSORS_CONF);
    size_t ring_bytes = MAX_RING_BYTES;
    while (ring_bytes > ALLOWED_RING_BYTES && ring_bytes * processors > ALL_RINGS_BYTES)
        ring_bytes /= 2;
    for (;; ring_bytes /= 2) {
        struct mp_perf_events *events = events_new();
        enum outcome outcome = OPENED;
        for (int cpu = 0; cpu < processors && outcome == OPENED; cpu++)
            outcome = open_processor(events, tids, hz, cpu, ring_bytes);
        if (outcome == OPENED && events->rings->len > 0)
            return events;
        int code = errno;
        events_free(events);
        if (outcome != NO_ROOM || ring_bytes == MIN_RING_BYTES) {
            explain_refusal(outcome, code, error);
            return NULL;
        }
    }
}

enum mp_cpu_event mp_perf_event_of(const struct mp_perf_events *events, const struct mp_perf_record *sample)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(events->counters, GSIZE_TO_POINTER(sample->event_id)));
}

static const struct perf_event_header *header_at_tail(const struct ring *ring)
{
    return (const void *)((const char *)ring->page + ring->page->data_offset +
                          ring->tail % ring->page->data_size);
}

static void decode_next(struct ring *ring)
{
    if (ring->tail == ring->head)
        return;
    const struct perf_event_header *header = header_at_tail(ring);
    size_t before_end = ring->page->data_size - ring->tail % ring->page->data_size;
    if (header->size > before_end) {
        ring->joined = g_realloc(ring->joined, header->size);
        memcpy(ring->joined, header, before_end);
        memcpy((char *)ring->joined + before_end, (char *)ring->page + ring->page->data_offset,
               header->size - before_end);
        header = (const void *)ring->joined;
    }
    ring->next = mp_perf_record_decode(header);
}

void mp_perf_events_read(struct mp_perf_events *events, uint64_t until_ns,
                         void (*handle)(void *, const struct mp_perf_record *), void *context)
{
    struct ring *rings = (struct ring *)events->rings->data;
    for (guint i = 0; i < events->rings->len; i++) {
        /* Pairs with the kernel's release of data_head: the records are there before it. */
        rings[i].head = __atomic_load_n(&rings[i].page->data_head, __ATOMIC_ACQUIRE);
        decode_next(&rings[i]);
    }
    for (;;) {
        struct ring *oldest = NULL;
        for (guint i = 0; i < events->rings->len; i++) {
            if (rings[i].tail != rings[i].head &&
                rings[i].next.time_ns <= (oldest ? oldest->next.time_ns : until_ns))
                oldest = &rings[i];
        }
        if (!oldest)
            return;
        handle(context, &oldest->next);
        oldest->tail += header_at_tail(oldest)->size;
        /* Pairs with the kernel's read of data_tail: we are done with the record before it is reused. */
        __atomic_store_n(&oldest->page->data_tail, oldest->tail, __ATOMIC_RELEASE);
        decode_next(oldest);
    }
}
