/* The collector process. mp_launch starts it with a program, a pid and a connection. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/base/streams.h"
#include "core/collector/session/collector.h"
#include "core/collector/session/shared_memory.h"
#include "core/collector/session/sockets.h"
#include "wire/handshake.h"

/* Read by jemalloc. Memory that a burst needed goes back to the system soon, and no large block gets
 * an extra page for a random offset, which would add a tenth to the tables of live blocks. */
__attribute__((visibility("default"))) const char *malloc_conf =
    "narenas:2,dirty_decay_ms:1000,cache_oblivious:false";

enum { MIN_DESCRIPTORS = 32 };

/* Every signal stays blocked, as it was inherited: the collector ends after the program, not with it. */
static void prepare_process(void)
{
    mp_fill_closed_streams();
    if (!mp_seccomp_kills(SYS_prctl))
        prctl(PR_SET_NAME, "memprof-collect");
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CPU};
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

static int refuse(const GError *error)
{
    struct mp_welcome refusal = {0};
    g_strlcpy(refusal.failure, error->message, sizeof refusal.failure);
    send(MP_LAUNCH_DESCRIPTOR, &refusal, sizeof refusal, MSG_NOSIGNAL);
    return 2;
}

int main(int argc, char **argv)
{
    if (argc != 3 || fcntl(MP_LAUNCH_DESCRIPTOR, F_SETFD, FD_CLOEXEC) != 0) {
        g_printerr(
            "This is memprof's collector, which libmemprof.so of the same version starts by itself.\n");
        return 2;
    }
    const char *program = argv[1];
    pid_t pid = (pid_t)g_ascii_strtoll(argv[2], NULL, 10);
    prepare_process();

    g_autoptr(GError) error = NULL;
    int control_fd = -1;
    struct mp_control *control =
        check_descriptors(&error) ? mp_shared_control_new(&control_fd, &error) : NULL;
    struct mp_listener *listener = control ? mp_listener_new(control, control_fd, &error) : NULL;
    struct mp_options options = {0};
    struct mp_attachment *attachment = NULL;
    if (listener && mp_options_read(&options, program, argv[2], &error) && options.attaches)
        attachment = mp_attachment_new(pid, options.named_functions, &error);
    struct mp_recording *recording =
        error ? NULL : mp_recording_open(control, &options, program, pid, &error);
    if (!recording && attachment)
        g_free(mp_attachment_end(attachment));
    if (!recording)
        return refuse(error);
    /* The program's folder must be free to be unmounted. */
    if (chdir("/") != 0)
        g_printerr("cannot leave the program's folder\n");
    mp_collector_run(recording, listener, attachment, pid, program);
    mp_sockets_remove_abandoned();
    mp_store_close(recording->store);
    /* The resolver may still be running, and the system frees memory faster than we could. */
    _exit(0);
}
