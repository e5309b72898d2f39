#include "preload/process.h"

#include <errno.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "preload/mappings.h"
#include "preload/real.h"
#include "preload/shortcut.h"
#include "wire/futex.h"
#include "wire/segment.h"
#include "wire/text.h"

enum { MAX_RINGS_A_SEGMENT = 64, PROBES_A_CLAIM = 16, RETRY_NS = 100000000 };

static const _Atomic uint64_t epoch_without_session;

struct mp_control *mp_control;
struct mp_settings mp_settings = {.epoch = &epoch_without_session};
struct mp_process *mp_process;

/* Unlike mp_process->pid it survives a fork, which is how a child knows its parent after that has gone. */
static pid_t last_pid;
static struct stat first_stderr;

static void *pages_wiped_on_fork(size_t size_bytes)
{
    void *pages = mp_private_pages(size_bytes);
    if (pages)
        madvise(pages, size_bytes, MADV_WIPEONFORK);
    return pages;
}

bool mp_process_join(struct mp_control *control)
{
    mp_process = pages_wiped_on_fork(sizeof *mp_process);
    if (!mp_process)
        return false;
    mp_settings = (struct mp_settings){
        .epoch = &control->epoch,
        .sample_bytes = control->sample_bytes,
        .depth = control->depth - 1 < MP_MAX_DEPTH ? control->depth : 1,
        .clock = control->counter_trusted ? 0 : MP_CLOCK_SYSTEM,
    };
    mp_control = control;
    mp_mappings_own(control, sizeof *control, MP_MAPPING_SHIM);
    return true;
}

void mp_process_after_fork(void)
{
    /* Emulators accept MADV_WIPEONFORK and ignore it. */
    if (mp_process->pid == getpid())
        return;
    for (struct mp_thread *thread = mp_process->threads, *next; thread; thread = next) {
        next = thread->next;
        memset(thread, 0, sizeof *thread);
    }
    memset(mp_process, 0, sizeof *mp_process);
}

struct mp_request *mp_process_request(enum mp_request_kind kind, const char *text)
{
    struct mp_request *request = mp_control ? mp_request_begin(mp_control, kind, text) : NULL;
    if (request)
        request->body.process = mp_process->id;
    return request;
}

static bool announce(const struct mp_ring_segment *segment)
{
    bool first = mp_process->id == 0;
    struct mp_request *request =
        mp_process_request(first ? MP_REQUEST_HELLO : MP_REQUEST_RINGS, (const char *)getauxval(AT_EXECFN));
    if (!request)
        return false;
    struct mp_request_body *body = &request->body;
    if (first) {
        const char *slash = strrchr(mp_real.library, '/');
        MP_JOIN(body->hello.allocator, slash ? slash + 1 : mp_real.library);
        body->hello.rings = *segment;
        body->hello.forked = last_pid != 0;
        body->hello.parent_pid = last_pid ? last_pid : getppid();
        body->hello.malloc_replaced = mp_real.replaced;
        body->pid = getpid();
    } else {
        body->rings = *segment;
    }
    bool accepted = mp_request_send(mp_control, request);
    if (accepted && first) {
        mp_process->id = body->process;
        mp_process->pid = last_pid = getpid();
    }
    mp_request_end(request);
    return accepted;
}

/* The first threads are usually the busy ones, and get the most room. */
static struct mp_ring_segment plan_segment(uint32_t existing)
{
    if (existing == 0)
        return (struct mp_ring_segment){.ring_count = 1, .ring_bytes = 2 << 20, .slot_count = 1 << 15};
    uint32_t count = existing < MAX_RINGS_A_SEGMENT ? existing : MAX_RINGS_A_SEGMENT;
    if (existing < 8)
        return (struct mp_ring_segment){.ring_count = count, .ring_bytes = 640 << 10, .slot_count = 1 << 13};
    return (struct mp_ring_segment){.ring_count = count, .ring_bytes = 200 << 10, .slot_count = 1 << 12};
}

static bool add_rings(void)
{
    struct mp_ring_segment segment = plan_segment(mp_process->thread_count);
    size_t stride = mp_ring_stride(segment.ring_bytes);
    char *rings = mp_segment_create(stride * segment.ring_count, &segment.id);
    if (!rings)
        return false;
    madvise(rings, stride * segment.ring_count, MADV_DONTFORK);
    size_t shortcut_bytes = segment.ring_bytes / (mp_settings.depth >= MP_SHORTCUT_MIN_DEPTH ? 4 : 32);
    size_t table_bytes = segment.slot_count * sizeof(uint64_t) + shortcut_bytes;
    size_t private_bytes = segment.ring_count * (sizeof(struct mp_thread) + table_bytes);
    struct mp_thread *threads = pages_wiped_on_fork(private_bytes);
    if (!threads || !announce(&segment)) {
        if (threads)
            syscall(SYS_munmap, threads, private_bytes);
        shmdt(rings);
        return false;
    }
    mp_mappings_own(rings, stride * segment.ring_count, MP_MAPPING_RINGS);
    char *tables = (char *)(threads + segment.ring_count);
    for (size_t i = 0; i < segment.ring_count; i++) {
        struct mp_thread *thread = &threads[i];
        thread->ring = (struct mp_ring *)(rings + i * stride);
        thread->ring_bytes = segment.ring_bytes;
        thread->cursor = thread->ring->words;
        thread->origins = (uint64_t *)(tables + i * table_bytes);
        thread->shortcuts = (char *)(thread->origins + segment.slot_count);
        thread->shortcut_count = (uint32_t)(shortcut_bytes / mp_shortcut_bytes(mp_settings.depth));
        thread->is_deep = mp_settings.depth >= MP_SHORTCUT_MIN_DEPTH;
        thread->origin_shift = 64 - (uint32_t)__builtin_ctz(segment.slot_count);
        thread->next = mp_process->threads;
        mp_process->threads = thread;
    }
    mp_process->thread_count += segment.ring_count;
    return true;
}

/* A thread allocates even after its last destructor, so its ring is taken back only once it is gone. */
static struct mp_thread *find_unused_ring(const void *owner)
{
    for (struct mp_thread *thread = mp_process->threads; thread; thread = thread->next)
        if (thread->tid == 0 || (owner && thread->owner == owner))
            return thread;
    for (uint32_t i = 0; mp_process->threads && i < PROBES_A_CLAIM && i < mp_process->thread_count; i++) {
        struct mp_thread *thread =
            mp_process->next_to_probe ? mp_process->next_to_probe : mp_process->threads;
        mp_process->next_to_probe = thread->next;
        if (syscall(SYS_tgkill, mp_process->pid, thread->tid, 0) != 0 && errno == ESRCH)
            return thread;
    }
    return NULL;
}

struct mp_thread *mp_process_claim_ring(const void *owner)
{
    if (mp_process->retry_ns && mp_monotonic_ns() < mp_process->retry_ns)
        return NULL;
    mp_lock_acquire(&mp_process->lock);
    struct mp_thread *thread = find_unused_ring(owner);
    if (!thread && add_rings())
        thread = mp_process->threads;
    if (thread) {
        thread->tid = gettid();
        thread->owner = owner;
        thread->interrupt = NULL;
        thread->gate = 0;
        memset(&thread->window, 0, sizeof thread->window);
    } else {
        if (!mp_process->retry_ns && mp_process_is_recording())
            mp_process_say("cannot get shared memory for a thread", "; its events are lost");
        mp_process->retry_ns = mp_monotonic_ns() + RETRY_NS;
    }
    mp_lock_release(&mp_process->lock);
    return thread;
}

bool mp_process_is_recording(void)
{
    static _Atomic bool stopped;
    if (!mp_control || stopped)
        return false;
    if (mp_collector_is_running(mp_control))
        return true;
    stopped = true;
    const char *failure = mp_session_failure(mp_control);
    if (failure && !atomic_exchange(&mp_control->failure_told, 1) && mp_control->observers == 0)
        mp_process_say(failure, "; the program runs on unrecorded");
    return false;
}

void mp_process_remember_stderr(void)
{
    fstat(STDERR_FILENO, &first_stderr);
}

void mp_process_say(const char *message, const char *consequence)
{
    struct mp_shelter shelter = mp_shelter_enter();
    struct stat now;
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    struct timespec at_once = {0};
    if (fstat(STDERR_FILENO, &now) == 0 && now.st_dev == first_stderr.st_dev &&
        now.st_ino == first_stderr.st_ino && syscall(SYS_ppoll, &stream, 1, &at_once, NULL, 0) == 1 &&
        stream.revents == POLLOUT) {
        char line[MP_MESSAGE_BYTES];
        size_t length = strlen(MP_JOIN(line, "memprof: ", message, consequence));
        line[length++] = '\n';
        syscall(SYS_write, STDERR_FILENO, line, length);
    }
    mp_shelter_leave(&shelter);
}
