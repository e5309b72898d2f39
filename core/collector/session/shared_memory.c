#include "core/collector/session/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "core/base/seccomp.h"

static void *fail(GError **error)
{
    if (errno == EFBIG)
        g_set_error(
            error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
            "the limit on file size (ulimit -f) applies to shared memory too, and must be at least %zu KiB",
            (sizeof(struct mp_control) >> 10) + 1);
    else
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot get shared memory: %s",
                    g_strerror(errno));
    return NULL;
}

/*
 * The limit on file size is meant for disks, but the kernel applies it to a memfd too. So we lift it for this
 * one call, as far as we may.
 */
static bool set_size(int fd, uint64_t min_bytes, uint64_t wanted_bytes)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    if (limit.rlim_cur >= wanted_bytes)
        return ftruncate(fd, (off_t)wanted_bytes) == 0;
    if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){wanted_bytes, MAX(wanted_bytes, limit.rlim_max)}) != 0) {
        wanted_bytes = MAX(min_bytes, limit.rlim_max);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    }
    bool is_set = ftruncate(fd, (off_t)wanted_bytes) == 0;
    setrlimit(RLIMIT_FSIZE, &limit);
    return is_set;
}

/* Sealed at its size, since a program that cut it short would kill us with SIGBUS. -1 sets errno. */
static int new_memfd(uint64_t min_bytes, uint64_t wanted_bytes)
{
    int fd = MP_UNLESS_FATAL(SYS_memfd_create, memfd_create("memprof", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd >= 0 && set_size(fd, min_bytes, wanted_bytes)) {
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW);
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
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

struct mp_control *mp_shared_control_new(int *fd, GError **error)
{
    uint64_t random[3];
    struct mp_control *control = NULL;
    if (getrandom(random, sizeof random, 0) != sizeof random ||
        (*fd = new_memfd(sizeof *control, sizeof *control)) < 0 ||
        !(control = mp_shared_map(*fd, sizeof *control, PROT_READ | PROT_WRITE)))
        return fail(error);
    g_snprintf(control->name, sizeof control->name, "%016" PRIx64 ".%u.%016" PRIx64 "%016" PRIx64, random[0],
               geteuid(), random[1], random[2]);
    control->version = MP_WIRE_VERSION;
    control->state = MP_SESSION_RUNNING;
    control->collector_pid = getpid();
    for (int patience = 0; patience < MP_PATIENCES; patience++)
        control->signs.counters[patience] = 1;
    hold_until_death(&control->collector_alive);
    return control;
}

struct mp_known_arena *mp_shared_arena_new(pid_t pid, int *fd, GError **error)
{
    *fd = new_memfd(sizeof(struct mp_control), MP_ARENA_MAX_BYTES);
    int presence_fd = *fd < 0 ? -1 : new_memfd(1, 1);
    struct mp_known_arena *arena = presence_fd < 0 ? NULL : mp_known_arena_new(*fd, presence_fd, pid);
    return arena ? arena : fail(error);
}
