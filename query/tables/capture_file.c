#include "query/tables/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct mp_capture_file {
    int fd, users;
    struct stat status;
};

static GMutex mutex;
static GSList *open_files;

static struct mp_capture_file *find(const struct stat *status)
{
    for (GSList *link = open_files; link; link = link->next) {
        struct mp_capture_file *file = link->data;
        if (file->status.st_dev == status->st_dev && file->status.st_ino == status->st_ino)
            return file;
    }
    return NULL;
}

static void *cannot_open(const char *path, const char *reason, GError **error)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot open %s: %s", path, reason);
    return NULL;
}

struct mp_capture_file *mp_capture_file_acquire(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return cannot_open(path, g_strerror(errno), error);
    if (!S_ISREG(status.st_mode))
        return cannot_open(path, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file",
                           error);

    g_mutex_lock(&mutex);
    struct mp_capture_file *file = find(&status);
    if (!file) {
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0) {
            cannot_open(path, g_strerror(errno), error);
            g_mutex_unlock(&mutex);
            return NULL;
        }
        file = g_new0(struct mp_capture_file, 1);
        file->fd = fd;
        fstat(fd, &file->status);
        open_files = g_slist_prepend(open_files, file);
    }
    file->users++;
    g_mutex_unlock(&mutex);
    return file;
}

void mp_capture_file_release(struct mp_capture_file *file)
{
    g_mutex_lock(&mutex);
    if (--file->users == 0) {
        open_files = g_slist_remove(open_files, file);
        close(file->fd);
        g_free(file);
    }
    g_mutex_unlock(&mutex);
}

bool mp_capture_file_is_recording(const struct mp_capture_file *file)
{
    if (flock(file->fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(file->fd, LOCK_UN);
    return false;
}

bool mp_capture_file_is_ours(const struct mp_capture_file *file)
{
    return file->status.st_uid == geteuid();
}

bool mp_capture_file_has_log(const char *path)
{
    g_autofree char *target = realpath(path, NULL);
    g_autofree char *log = g_strconcat(target ? target : path, "-wal", NULL);
    struct stat status;
    return stat(log, &status) == 0 && status.st_size > 0;
}

struct mp_file_header mp_capture_file_header(const struct mp_capture_file *file)
{
    return mp_file_header_read(file->fd);
}

/* Why the file cannot be read, or NULL. */
static char *find_fault(const struct mp_capture_file *file, const char *path)
{
    struct mp_file_header header = mp_capture_file_header(file);
    if (header.kind == MP_FILE_EMPTY)
        return g_strdup("is not a memprof capture: it is empty");
    if (header.kind == MP_FILE_FOREIGN)
        return g_strdup("is not a memprof capture");
    if (header.kind == MP_FILE_DATABASE)
        return g_strdup("is not a memprof capture: it is some other SQLite database");
    if (header.version > MP_FORMAT_VERSION)
        return g_strdup_printf("is in format %u, which is newer than the format %d of this memprof",
                               header.version, MP_FORMAT_VERSION);

    /* A checkpoint that is under way, or was cut short, leaves the last pages in the log. */
    bool has_log = header.uses_wal && mp_capture_file_has_log(path);
    struct stat status;
    if (!has_log && fstat(file->fd, &status) == 0 && (uint64_t)status.st_size < header.stated_bytes)
        return g_strdup_printf("is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes",
                               (uint64_t)status.st_size, header.stated_bytes);
    if (header.version < MP_OLDEST_FORMAT_VERSION)
        return g_strdup_printf("is in format %u, which no release of memprof has written", header.version);
    return NULL;
}

bool mp_capture_file_check(const struct mp_capture_file *file, const char *path, GError **error)
{
    g_autofree char *fault = find_fault(file, path);
    if (fault)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s %s", path, fault);
    return !fault;
}
