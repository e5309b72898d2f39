#include "core/store/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/store/format.h"

enum { LOCK_TRIES = 50, LOCK_PAUSE_US = 5000, CLAIM_TRIES = 8 };

static bool fail(GError **error, const char *path, const char *reason)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", path, reason);
    return false;
}

/* A reader holds the lock for an instant to test it, and the previous run may be just finishing. */
static bool lock(int fd, const char *path, GError **error)
{
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK)
            return fail(error, path, g_strerror(errno));
        if (tries == LOCK_TRIES)
            return fail(error, path, "another run is recording into it");
        g_usleep(LOCK_PAUSE_US);
    }
    return true;
}

static bool is_at(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* Unlinking, unlike truncating, leaves whoever reads the old capture undisturbed. */
static bool remove_locked(int fd, const char *path, GError **error)
{
    struct mp_file_header header = mp_file_header_read(fd);
    if (header.kind != MP_FILE_EMPTY && header.kind != MP_FILE_CAPTURE)
        return fail(error, path, "it exists and is not a memprof capture");
    return unlink(path) == 0 || fail(error, path, g_strerror(errno));
}

/* True also if someone else has removed or replaced it meanwhile. */
static bool remove_old(const char *path, GError **error)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, path, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT || fail(error, path, g_strerror(errno));
    bool removed = lock(fd, path, error) && (!is_at(fd, path) || remove_locked(fd, path, error));
    close(fd);
    return removed;
}

void mp_remove_logs(const char *path)
{
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *log = g_strconcat(path, suffixes[i], NULL);
        unlink(log);
    }
}

int mp_claim_path(const char *path, GError **error)
{
    /* SQLite follows a link too, and puts its logs beside the target. */
    g_autofree char *target = realpath(path, NULL);
    if (target)
        path = target;

    for (int tries = 0; tries < CLAIM_TRIES; tries++) {
        int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (fd < 0) {
            if (errno == EEXIST ? remove_old(path, error) : fail(error, path, g_strerror(errno)))
                continue;
            return -1;
        }
        bool locked = lock(fd, path, error);
        if (locked && is_at(fd, path)) {
            mp_remove_logs(path);
            return fd;
        }
        close(fd);
        if (!locked)
            return -1;
    }
    fail(error, path, "other runs keep replacing it");
    return -1;
}
