#include "wire/session.h"

#include <string.h>

#include "wire/control.h"
#include "wire/futex.h"
#include "wire/segment.h"

bool mp_collector_is_running(const struct mp_control *control)
{
    int lock_word = __atomic_load_n(&control->collector_alive.__data.__lock, __ATOMIC_RELAXED);
    return control->state == MP_SESSION_RUNNING && !(lock_word & FUTEX_OWNER_DIED);
}

void mp_collector_wake(struct mp_control *control)
{
    if (atomic_exchange(&control->doorbell, 1) == 0)
        mp_futex_wake(&control->doorbell);
}

struct mp_control *mp_session_join(const char *name)
{
    unsigned id = 0;
    for (const char *digit = name; *digit >= '0' && *digit <= '9'; digit++)
        id = id * 10 + (unsigned)(*digit - '0');
    struct mp_control *control = mp_segment_attach((int)id, sizeof *control);
    if (!control)
        return NULL;
    /* Ids are reused, which the rest of the name tells. */
    if (control->version == MP_WIRE_VERSION && strncmp(control->name, name, sizeof control->name) == 0 &&
        mp_collector_is_running(control))
        return control;
    mp_segment_detach(control);
    return NULL;
}

const char *mp_session_name(const struct mp_control *control)
{
    return control->name;
}

const char *mp_session_output(const struct mp_control *control)
{
    return control->output;
}

const char *mp_session_failure(const struct mp_control *control)
{
    if (mp_collector_is_running(control) || control->state == MP_SESSION_FINISHED)
        return NULL;
    return control->state == MP_SESSION_FAILED ? control->failure : "the collector has died";
}

void mp_session_observe(struct mp_control *control)
{
    control->observers++;
}

void mp_session_leave(struct mp_control *control)
{
    control->observers--;
    mp_segment_detach(control);
}

bool mp_session_expect(struct mp_control *control, pid_t pid, const char *program)
{
    return mp_mailbox_simple(control, MP_REQUEST_EXPECT, pid, program);
}

bool mp_session_sync(struct mp_control *control)
{
    return mp_mailbox_simple(control, MP_REQUEST_SYNC, 0, NULL) || control->state == MP_SESSION_FINISHED;
}

bool mp_session_pause(struct mp_control *control, bool paused)
{
    return mp_mailbox_simple(control, paused ? MP_REQUEST_PAUSE : MP_REQUEST_RESUME, 0, NULL);
}

bool mp_session_mark(struct mp_control *control, const char *text)
{
    return mp_mailbox_simple(control, MP_REQUEST_MARK, 0, text);
}
