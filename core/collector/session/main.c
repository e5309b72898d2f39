/* The collector process. The shim or `memprof run` starts it with a session's name, a program and a pid. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/collector/session/collector.h"
#include "wire/futex.h"
#include "wire/segment.h"

/* Read by jemalloc. Memory that a burst needed goes back to the system soon. */
__attribute__((visibility("default"))) const char *malloc_conf = "narenas:2,dirty_decay_ms:1000";

enum { MIN_DESCRIPTORS = 24 };

/* Every signal stays blocked, as it was inherited: the collector ends after the program, not with it. */
static void prepare_process(void)
{
    prctl(PR_SET_NAME, "memprof-collect");
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU};
    for (size_t i = 0; i < G_N_ELEMENTS(resources); i++) {
        struct rlimit limit;
        getrlimit(resources[i], &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resources[i], &limit);
    }
}

/* With fewer, libraries could not be opened and their functions would silently lose their names. */
static bool check_descriptors(GError **error)
{
    if (getdtablesize() >= MIN_DESCRIPTORS)
        return true;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_MFILE,
                "the collector needs %d file descriptors, and the hard limit (ulimit -Hn) is %d",
                MIN_DESCRIPTORS, getdtablesize());
    return false;
}

static void hold_until_death(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (pthread_mutex_init(mutex, &attributes) == 0)
        pthread_mutex_lock(mutex);
}

static void announce(struct mp_control *control, enum mp_session_state state)
{
    control->state = state;
    mp_futex_wake(&control->state);
}

int main(int argc, char **argv)
{
    int control_id = argc == 4 ? (int)strtol(argv[1], NULL, 10) : -1;
    struct mp_control *control = mp_segment_attach(control_id, sizeof *control);
    if (!control || control->version != MP_WIRE_VERSION) {
        g_printerr(
            "This is memprof's collector, which libmemprof.so of the same version starts by itself.\n");
        return 2;
    }
    prepare_process();
    hold_until_death(&control->collector_alive);

    g_autoptr(GError) error = NULL;
    struct mp_recording *recording =
        check_descriptors(&error) ? mp_recording_open(control, argv[2], argv[3], &error) : NULL;
    if (!recording) {
        g_strlcpy(control->failure, error->message, sizeof control->failure);
        announce(control, MP_SESSION_FAILED);
        return 2;
    }
    /* The program's folder must be free to be unmounted. */
    if (chdir("/") != 0)
        g_printerr("cannot leave the program's folder\n");
    announce(control, MP_SESSION_RUNNING);
    mp_collector_run(recording, control_id);
    mp_segments_remove_abandoned();
    mp_store_close(recording->store);
    /* The resolver may still be running, and the system frees memory faster than we could. */
    _exit(0);
}
