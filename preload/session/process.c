#include "preload/session/process.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "preload/session/dynamic.h"
#include "preload/session/pending_mappings.h"
#include "preload/session/real.h"
#include "wire/futex.h"
#include "wire/text.h"

static const _Atomic uint64_t epoch_without_session;

struct mp_control *mp_control;
struct mp_settings mp_settings = {.epoch = &epoch_without_session};
struct mp_process_state *mp_process;
_Atomic bool mp_process_is_sandboxed;

/* Unlike mp_process->pid it survives a fork, which is how a child knows its parent after that has gone. */
static pid_t last_pid;
static struct stat first_stderr;

bool mp_process_join(struct mp_control *control)
{
    mp_process = mp_pages_wiped_on_fork(sizeof *mp_process);
    if (!mp_process)
        return false;
    mp_settings = (struct mp_settings){
        .epoch = &control->epoch,
        .sample_bytes = control->sample_bytes,
        .depth = control->depth - 1 < MP_MAX_DEPTH ? control->depth : 1,
        .callers = control->callers,
        .clock = control->counter_trusted ? 0 : MP_CLOCK_SYSTEM,
    };
    mp_control = control;
    mp_pending_mappings_add_own(control, sizeof *control, MP_MAPPING_SHIM);
    return true;
}

void mp_process_after_fork(void)
{
    /* Emulators accept MADV_WIPEONFORK and ignore it. */
    if (mp_process->pid != getpid())
        memset(mp_process, 0, sizeof *mp_process);
}

struct mp_mailbox_request *mp_process_request(enum mp_request_kind kind, const char *text)
{
    struct mp_mailbox_request *request = mp_control ? mp_mailbox_begin(mp_control, kind, text) : NULL;
    if (request)
        request->body.process = mp_process->id;
    return request;
}

bool mp_process_announce_rings(const struct mp_ring_segment *segment)
{
    bool first = mp_process->id == 0;
    struct mp_mailbox_request *request =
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
    bool accepted = mp_mailbox_send(mp_control, request);
    if (accepted && first) {
        mp_process->id = body->process;
        mp_process->pid = last_pid = getpid();
    }
    mp_mailbox_end(request);
    return accepted;
}

void *mp_process_find_function(const struct link_map *module, const char *name)
{
    const ElfW(Sym) *exported = mp_dynamic_find(module, name, NULL);
    if (exported)
        return ELF64_ST_TYPE(exported->st_info) == STT_FUNC ? (void *)(module->l_addr + exported->st_value)
                                                            : NULL;
    struct mp_internal_section section = mp_internal_begin();
    struct mp_mailbox_request *request = mp_process_request(MP_REQUEST_SYMBOL, name);
    uint64_t offset = 0;
    if (request) {
        request->body.symbol.address = (uintptr_t)module->l_ld;
        offset = mp_mailbox_send(mp_control, request) ? request->body.symbol.offset : 0;
        mp_mailbox_end(request);
    }
    mp_internal_end(&section);
    /* The answer comes through memory that the program may have overwritten. */
    void *function = (void *)(module->l_addr + offset);
    struct dl_find_object object;
    return offset && _dl_find_object(function, &object) == 0 && object.dlfo_link_map == module ? function
                                                                                               : NULL;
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
