#include "core/collector/freeze/sleep_clock.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/collector/system/tasks.h"
#include "wire/clock.h"

/* A value of a thread's `sched`, or 0. */
static double figure(const char *text, const char *label)
{
    const char *line = text ? strstr(text, label) : NULL;
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? g_ascii_strtod(colon + 1, NULL) : 0;
}

static int64_t last_ran_ns(const char *text)
{
    return (int64_t)(figure(text, "\nse.exec_start") * 1e6);
}

static uint64_t sleep_count(const char *text)
{
    return (uint64_t)figure(text, "\nnr_voluntary_switches");
}

/* How far CLOCK_MONOTONIC is ahead of a processor's clock, which only a thread that runs there can see. */
static int64_t *measure_lead(int processor)
{
    cpu_set_t allowed, only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        MP_UNLESS_FATAL(SYS_sched_setaffinity, sched_setaffinity(0, sizeof only, &only)) != 0)
        return NULL;
    /* Asking for its processor time brings a thread's figures up to date. */
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/thread-self/sched", &text, NULL, NULL);
    int64_t lead_ns = (int64_t)mp_monotonic_ns() - last_ran_ns(text);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return last_ran_ns(text) ? g_memdup2(&lead_ns, sizeof lead_ns) : NULL;
}

static int processor_of(pid_t pid, pid_t tid)
{
    enum { PROCESSOR_FIELD = 36 /* from the state on */ };
    g_autofree char *state = mp_tasks_read_state(pid, tid);
    g_auto(GStrv) fields = g_strsplit(state ? state : "", " ", -1);
    return g_strv_length(fields) > PROCESSOR_FIELD ? (int)g_ascii_strtoll(fields[PROCESSOR_FIELD], NULL, 10)
                                                   : 0;
}

bool mp_sleep_read(pid_t pid, pid_t tid, GHashTable *clocks, struct mp_sleep *sleep)
{
    g_autofree char *text = mp_tasks_read(pid, tid, "sched");
    if (!last_ran_ns(text))
        return false;
    void *processor = GINT_TO_POINTER(processor_of(pid, tid));
    if (!g_hash_table_contains(clocks, processor))
        g_hash_table_insert(clocks, processor, measure_lead(GPOINTER_TO_INT(processor)));
    const int64_t *lead_ns = g_hash_table_lookup(clocks, processor);
    if (!lead_ns)
        return false;
    uint64_t start_ns = (uint64_t)(last_ran_ns(text) + *lead_ns), now_ns = mp_monotonic_ns();
    *sleep = (struct mp_sleep){MIN(start_ns, now_ns), sleep_count(text)};
    return true;
}

bool mp_sleep_has_lasted(pid_t pid, pid_t tid, const struct mp_sleep *sleep)
{
    g_autofree char *text = mp_tasks_read(pid, tid, "sched");
    return sleep_count(text) == sleep->count + 1;
}
