#include "preload/session/process.h"

#include <poll.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "preload/session/detours.h"
#include "preload/session/pending_mappings.h"
#include "preload/session/real.h"
#include "wire/handshake.h"
#include "wire/text.h"

/* Set in the ids that processes give themselves. */
#define UNANSWERED_ID (UINT32_C(1) << 31)

enum { MAX_INTRODUCTION_NS = 1000000000 };

static const _Atomic uint64_t epoch_without_session;

struct mp_control *mp_control;
struct mp_settings mp_settings = {.epoch = &epoch_without_session};
struct mp_process_state *mp_process;
struct mp_freeze_guide mp_freeze_guide;
uint32_t mp_id_base;
_Atomic bool mp_process_is_sandboxed, mp_process_may_not_remap, mp_process_may_not_signal;
bool mp_process_lacks_mincore;

/* A forked child inherits all of these. */
static struct mp_arena arena;
static void *presence;
static pid_t last_pid; /* so the child knows its parent, also after that has gone */
static bool in_new_pid_namespace;
static char executable[PATH_MAX];
static struct stat first_stderr;

static struct mp_control *map_session(const int *descriptors, uint64_t arena_bytes)
{
    struct mp_control *control =
        mp_shared_map(descriptors[MP_CONTROL_DESCRIPTOR], sizeof *control, PROT_READ | PROT_WRITE);
    presence = mp_shared_map(descriptors[MP_PRESENCE_DESCRIPTOR], 1, PROT_NONE);
    if (mp_arena_open(&arena, descriptors[MP_ARENA_DESCRIPTOR], arena_bytes) && control && presence)
        return control;
    mp_arena_close(&arena);
    mp_process_leave();
    mp_shared_unmap(control, sizeof *control);
    return NULL;
}

struct mp_control *mp_process_enter(int connection, const char *name, uint64_t *inodes,
                                    char message[MP_MESSAGE_BYTES])
{
    struct mp_welcome welcome;
    int descriptors[MP_SHARED_DESCRIPTORS];
    struct mp_control *control = NULL;
    if (mp_handshake_await_welcome(connection, name, &welcome, descriptors)) {
        mp_process_is_sandboxed |= welcome.is_sandboxed;
        mp_process_lacks_mincore = welcome.lacks_mincore;
        struct stat file;
        for (int i = 0; inodes && i < MP_SHARED_DESCRIPTORS; i++)
            inodes[i] = fstat(descriptors[i], &file) == 0 ? file.st_ino : 0;
        control = map_session(descriptors, welcome.arena_bytes);
        MP_JOIN(welcome.failure, "out of memory");
        mp_close_descriptors(descriptors, MP_SHARED_DESCRIPTORS);
    }
    mp_close_descriptors(&connection, 1);
    memcpy(message, welcome.failure, MP_MESSAGE_BYTES);
    return control;
}

bool mp_process_init(void)
{
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) <= 0)
        mp_process_absolute_path(executable, (const char *)getauxval(AT_EXECFN));
    mp_process = mp_pages_wiped_on_fork(sizeof *mp_process);
    return mp_process != NULL;
}

void mp_process_begin(struct mp_control *control)
{
    mp_settings = (struct mp_settings){
        .epoch = &control->epoch,
        .sample_bytes = control->sample_bytes,
        .depth = control->depth - 1 < MP_MAX_DEPTH ? control->depth : 1,
        .callers = control->callers,
        .checks_stacks = control->checks_stacks,
        .clock = control->clock,
    };
    mp_control = control;
    mp_pending_mappings_add_own(control, sizeof *control, MP_MAPPING_SHIM);
    mp_pending_mappings_add_own(arena.header, sizeof *arena.header, MP_MAPPING_SHIM);
}

void mp_process_after_fork(void)
{
    /* Emulators accept MADV_WIPEONFORK and ignore it. */
    if (mp_process->pid != getpid())
        memset(mp_process, 0, sizeof *mp_process);
}

static void describe(struct mp_member_record *record)
{
    pid_t parent_pid = getppid();
    in_new_pid_namespace |= last_pid && !parent_pid;
    record->header.kind = MP_SEGMENT_PROCESS;
    record->facts = (struct mp_process_facts){.start_stamp = mp_stamp(mp_settings.clock | MP_CLOCK_FENCED),
                                              .control_address = (uintptr_t)mp_control,
                                              .record_address = (uintptr_t)record,
                                              .guide_address = (uintptr_t)&mp_freeze_guide,
                                              .pid = getpid(),
                                              .parent_pid = last_pid ? last_pid : parent_pid,
                                              .forked = last_pid != 0,
                                              .attached = mp_attach_state != NULL,
                                              .in_new_pid_namespace = in_new_pid_namespace,
                                              .malloc_replaced = mp_real.replaced};
    const char *slash = strrchr(mp_real.library, '/');
    MP_JOIN(record->facts.allocator, slash ? slash + 1 : mp_real.library);
    MP_JOIN(record->executable, executable);
}

/* The wait lets the collector look at this process before it can end. */
static uint32_t await_id(struct mp_member_record *record)
{
    struct mp_wait wait = {.patience = MP_WHILE_READING};
    while (!record->id && wait.waited_ns < MAX_INTRODUCTION_NS &&
           mp_wait_on(&wait, mp_control, &record->id, 0)) {
    }
    uint32_t id = record->id;
    return id ? id : ++mp_control->unanswered_processes | UNANSWERED_ID;
}

bool mp_process_announce(void)
{
    if (mp_process->id || mp_process_may_not_remap)
        return mp_process->record != NULL;
    mp_lock_acquire(&mp_process->arena_lock);
    struct mp_member_record *record =
        mp_process->record ? NULL : (void *)mp_arena_take(&arena, sizeof *record, &mp_process->record_id);
    if (record) {
        describe(record);
        mp_arena_publish(&arena, &record->header, mp_process->record_id);
        mp_collector_wake(mp_control);
        mp_pending_mappings_add_own(record, mp_segment_bytes(mp_process->record_id), MP_MAPPING_RINGS);
        mp_process->record = record;
        mp_process->pid = last_pid = getpid();
    }
    bool is_announced = mp_process->record != NULL;
    mp_lock_release(&mp_process->arena_lock);
    return is_announced;
}

bool mp_process_introduce(void)
{
    if (mp_process->id || !mp_process_announce())
        return mp_process->id != 0;
    mp_lock_acquire(&mp_process->arena_lock);
    if (!mp_process->id)
        mp_process->id = await_id(mp_process->record);
    mp_lock_release(&mp_process->arena_lock);
    return true;
}

struct mp_ring *mp_process_add_rings(const struct mp_segment_header *header, mp_segment_id *id)
{
    if (mp_process_may_not_remap || !mp_process_announce())
        return NULL;
    mp_lock_acquire(&mp_process->arena_lock);
    struct mp_segment_header *segment =
        mp_arena_take(&arena, sizeof *header + header->ring_count * mp_ring_stride(header->ring_bytes), id);
    mp_lock_release(&mp_process->arena_lock);
    if (segment) {
        *segment = *header;
        segment->process = mp_process->record_id;
        mp_arena_publish(&arena, segment, *id);
    }
    /* Last, so that the collector has had time for it. */
    mp_process_introduce();
    return segment ? (struct mp_ring *)(segment + 1) : NULL;
}

void mp_process_leave(void)
{
    mp_shared_unmap(__atomic_exchange_n(&presence, NULL, __ATOMIC_SEQ_CST), 1);
}

struct mp_arena_header *mp_process_arena(void)
{
    return arena.header;
}

const char *mp_process_absolute_path(char path[static PATH_MAX], const char *name)
{
    long length = name[0] == '/' ? 0 : syscall(SYS_getcwd, path, PATH_MAX - 1);
    if (length <= 0)
        return mp_join(path, PATH_MAX, (const char *const[]){name, NULL});
    mp_join(path + length - 1, PATH_MAX - (size_t)length, (const char *const[]){"/", name, NULL});
    return path;
}

const char *mp_process_executable(void)
{
    return executable;
}

bool mp_process_is_recording(void)
{
    static _Atomic bool stopped;
    if (!mp_control || stopped)
        return false;
    if (mp_collector_is_running(mp_control))
        return true;
    stopped = true;
    const char *failure = mp_collector_failure(mp_control);
    if (failure && !atomic_exchange(&mp_control->failure_told, 1) && !mp_control->is_observed)
        mp_process_say(failure, "; the program runs on unrecorded");
    return false;
}

void mp_process_remember_stderr(void)
{
    fstat(STDERR_FILENO, &first_stderr);
}

void mp_process_say(const char *message, const char *consequence)
{
    struct mp_internal_section section = mp_internal_begin();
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
    mp_internal_end(&section);
}
