#include "core/collector/session/brief_commits.h"

#include <sys/stat.h>

#include "core/collector/system/tasks.h"

enum {
    INTERVAL_US = 4000,
    PAUSE_A_ROW_NS = 6000,   /* four times what writing it takes */
    NAMES_WAIT_NS = 3000000, /* most names come sooner, and then provisional ones are not worth the work */
    MAX_LAUNCHERS = 2,       /* pid 1 may be a minimal init, which runs a script, which runs the program */
};

#define HOST_PID_NAMESPACE_INODE 0xeffffffcU

struct mp_brief_commits {
    struct mp_recording *recording;
    uint64_t due_ns;
    uint64_t put_off_ns; /* since when one has waited for names, or 0 */
};

static pid_t parent_of(pid_t pid)
{
    g_autofree char *state = mp_tasks_read_state(pid, pid);
    return state ? (pid_t)g_ascii_strtoll(state + 1, NULL, 10) : 0;
}

static bool ends_its_container(pid_t pid)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == HOST_PID_NAMESPACE_INODE)
        return false;
    for (int i = 0; i < MAX_LAUNCHERS && pid > 1; i++)
        pid = parent_of(pid);
    return pid == 1;
}

struct mp_brief_commits *mp_brief_commits_new(struct mp_recording *recording, pid_t pid)
{
    struct mp_brief_commits commits = {.recording = recording};
    return ends_its_container(pid) ? g_memdup2(&commits, sizeof commits) : NULL;
}

static void commit(void *data, uint64_t time_ns)
{
    struct mp_brief_commits *commits = data;
    struct mp_recording *recording = commits->recording;
    if (recording->finished || !recording->has_uncommitted_events || mp_recording_damage(recording)) {
        commits->put_off_ns = 0;
        return;
    }
    bool is_late = commits->put_off_ns && time_ns - commits->put_off_ns >= NAMES_WAIT_NS;
    uint64_t rows_before = mp_store_record_count(recording->store);
    if (mp_recording_commit_briefly(recording, time_ns, is_late)) {
        uint64_t pause_ns = (mp_store_record_count(recording->store) - rows_before) * PAUSE_A_ROW_NS;
        commits->due_ns = mp_monotonic_ns() + MAX(pause_ns, INTERVAL_US * UINT64_C(1000));
        commits->put_off_ns = 0;
    } else if (!commits->put_off_ns) {
        commits->put_off_ns = time_ns;
    }
}

long mp_brief_commits_poll(struct mp_brief_commits *commits, uint64_t now_ns)
{
    struct mp_recording *recording = commits->recording;
    if (now_ns < commits->due_ns)
        return (long)((commits->due_ns - now_ns) / 1000 + 1);
    if (mp_store_has_settled(recording->store, mp_store_commit_count(recording->store)))
        mp_intake_after_events(recording->intake, commit, commits);
    return INTERVAL_US;
}
