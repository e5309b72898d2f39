#include "preload/session/requests.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>

#include "preload/session/dynamic.h"
#include "preload/session/process.h"
#include "wire/text.h"

/* A collector that works and still leaves a request untouched for this long has lost sight of the mailbox. */
#define MAX_UNTOUCHED_NS UINT64_C(30000000000)

/* The program does not wait long for an answer that it can do without. */
static struct mp_wait wait_for(enum mp_request_kind kind)
{
    bool can_go_on = kind == MP_REQUEST_EXPECT || kind == MP_REQUEST_SPAWNED ||
                     kind == MP_REQUEST_EXEC_FAILED ||
                     (kind == MP_REQUEST_MODULE && mp_settings.callers &&
                      mp_process_arena()->late_module_count < MP_LATE_MODULES);
    return (struct mp_wait){.patience = can_go_on ? MP_WHILE_READING : MP_WHILE_ALIVE};
}

static bool is_unanswered(uint32_t state)
{
    return state == MP_REQUEST_POSTED || state == MP_REQUEST_TAKEN;
}

static bool claim(int slot, pid_t pid)
{
    pid_t user = mp_process->slot_users[slot];
    /* The child of a vfork uses its parent's mailbox, and may be killed meanwhile. */
    if (user && (user == mp_process->pid || kill(user, 0) == 0 || errno != ESRCH))
        return false;
    if (!atomic_compare_exchange_strong(&mp_process->slot_users[slot], &user, pid))
        return false;
    if (!is_unanswered(mp_process->record->mailbox.states[slot]))
        return true;
    mp_process->slot_users[slot] = 0;
    return false;
}

struct mp_mailbox_request *mp_process_request(enum mp_request_kind kind, const char *text)
{
    if (!mp_control || !mp_collector_is_running(mp_control) || !mp_process_introduce())
        return NULL;
    pid_t pid = getpid();
    for (struct mp_wait wait = wait_for(kind);; mp_sleep_us(200)) {
        for (int slot = 0; slot < MP_MAILBOX_SLOTS; slot++) {
            if (!claim(slot, pid))
                continue;
            struct mp_mailbox_request *request = &mp_process->record->mailbox.slots[slot];
            memset(&request->body, 0, sizeof request->body);
            request->body.kind = kind;
            MP_JOIN(request->text, text ? text : "");
            return request;
        }
        if (mp_wait_is_over(&wait, mp_control) || wait.waited_ns > MAX_UNTOUCHED_NS)
            return NULL;
    }
}

bool mp_mailbox_send(struct mp_mailbox_request *request)
{
    struct mp_mailbox *mailbox = &mp_process->record->mailbox;
    _Atomic uint32_t *state = &mailbox->states[request - mailbox->slots];
    struct mp_wait wait = wait_for(request->body.kind);
    if (request->body.kind == MP_REQUEST_EXIT)
        mp_process_leave();
    mailbox->serials[request - mailbox->slots] = ++mp_process->request_count;
    bool is_for_module = request->body.kind == MP_REQUEST_MODULE;
    *state = MP_REQUEST_POSTED;
    if (is_for_module)
        mp_control->has_module_request = true;
    mp_collector_wake(mp_control);
    for (uint32_t now; is_unanswered(now = *state);)
        if (!mp_wait_on(&wait, mp_control, state, now) ||
            (now == MP_REQUEST_POSTED && wait.waited_ns > MAX_UNTOUCHED_NS))
            break;
    return *state == MP_REQUEST_DONE && !request->body.refused;
}

void mp_mailbox_end(struct mp_mailbox_request *request)
{
    mp_process->slot_users[request - mp_process->record->mailbox.slots] = 0;
}

bool mp_mailbox_simple(enum mp_request_kind kind, pid_t pid, const char *text)
{
    struct mp_mailbox_request *request = mp_process_request(kind, text);
    if (!request)
        return false;
    request->body.pid = pid;
    bool answered = mp_mailbox_send(request);
    mp_mailbox_end(request);
    return answered;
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
        offset = mp_mailbox_send(request) ? request->body.symbol.offset : 0;
        mp_mailbox_end(request);
    }
    mp_internal_end(&section);
    /* The answer comes through memory that the program may have overwritten. */
    void *function = (void *)(module->l_addr + offset);
    struct dl_find_object object;
    return offset && _dl_find_object(function, &object) == 0 && object.dlfo_link_map == module ? function
                                                                                               : NULL;
}
