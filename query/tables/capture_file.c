#include "query/tables/capture_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/store/sqlite.h"

struct shared_file {
    int fd, users;
    struct stat status;
};

struct mp_capture_file {
    char *path;
    struct shared_file *shared;
};

static GMutex mutex;
static GSList *open_files;

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static struct shared_file *find(const struct stat *status)
{
    for (GSList *link = open_files; link; link = link->next) {
        struct shared_file *file = link->data;
        if (is_same(&file->status, status))
            return file;
    }
    return NULL;
}

static void *cannot_open(const char *path, const char *reason, GError **error)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot open %s: %s", path, reason);
    return NULL;
}

static struct shared_file *share(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return cannot_open(path, g_strerror(errno), error);
    if (!S_ISREG(status.st_mode))
        return cannot_open(path, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file",
                           error);

    g_mutex_lock(&mutex);
    struct shared_file *file = find(&status);
    if (!file) {
        int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0) {
            cannot_open(path, g_strerror(errno), error);
            g_mutex_unlock(&mutex);
            return NULL;
        }
        file = g_new0(struct shared_file, 1);
        file->fd = fd;
        fstat(fd, &file->status);
        open_files = g_slist_prepend(open_files, file);
    }
    file->users++;
    g_mutex_unlock(&mutex);
    return file;
}

static void stop_sharing(struct shared_file *file)
{
    g_mutex_lock(&mutex);
    if (--file->users == 0) {
        open_files = g_slist_remove(open_files, file);
        close(file->fd);
        g_free(file);
    }
    g_mutex_unlock(&mutex);
}

struct mp_capture_file *mp_capture_file_acquire(const char *path, GError **error)
{
    struct shared_file *shared = share(path, error);
    if (!shared)
        return NULL;
    struct mp_capture_file file = {g_strdup(path), shared};
    return g_memdup2(&file, sizeof file);
}

void mp_capture_file_release(struct mp_capture_file *file)
{
    stop_sharing(file->shared);
    g_free(file->path);
    g_free(file);
}

/* A collector can go on in a copy that takes over the name. True if that has happened. */
static bool follow_replacement(struct mp_capture_file *file)
{
    struct stat named;
    if (stat(file->path, &named) != 0 || is_same(&named, &file->shared->status))
        return false;
    struct shared_file *shared = share(file->path, NULL);
    if (!shared)
        return false;
    bool is_another = shared != file->shared;
    stop_sharing(file->shared);
    file->shared = shared;
    return is_another;
}

bool mp_capture_file_is_recording(struct mp_capture_file *file)
{
    do {
        if (flock(file->shared->fd, LOCK_SH | LOCK_NB) != 0)
            return errno == EWOULDBLOCK;
        flock(file->shared->fd, LOCK_UN);
    } while (follow_replacement(file));
    return false;
}

bool mp_capture_file_is_ours(const struct mp_capture_file *file)
{
    return file->shared->status.st_uid == geteuid();
}

/* SQLite follows links before it adds a suffix. */
static char *beside(const char *path, const char *suffix)
{
    g_autofree char *target = realpath(path, NULL);
    return g_strconcat(target ? target : path, suffix, NULL);
}

bool mp_capture_file_has_log(const char *path)
{
    g_autofree char *log = beside(path, "-wal");
    struct stat status;
    return stat(log, &status) == 0 && status.st_size > 0;
}

struct mp_file_header mp_capture_file_header(const struct mp_capture_file *file)
{
    return mp_file_header_read(file->shared->fd);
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
    if (!has_log && fstat(file->shared->fd, &status) == 0 && (uint64_t)status.st_size < header.stated_bytes)
        return g_strdup_printf("is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes",
                               (uint64_t)status.st_size, header.stated_bytes);
    if (header.version < MP_OLDEST_FORMAT_VERSION)
        return g_strdup_printf("is in format %u, which no release of memprof has written", header.version);
    return NULL;
}

/* A journal may end in the name of another, which SQLite would delete. We never write such a one. */
static bool has_plain_journal(const char *path)
{
    static const uint8_t magic[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};
    g_autofree char *journal = beside(path, "-journal");
    int fd = open(journal, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    uint8_t end[sizeof magic];
    bool is_plain = lseek(fd, -(off_t)sizeof end, SEEK_END) > 0 && read(fd, end, sizeof end) == sizeof end &&
                    memcmp(end, magic, sizeof magic) != 0;
    close(fd);
    return is_plain;
}

/* SQLite undoes a change whose process was killed, but only for a connection that can write. */
static void undo_unfinished_change(const char *path)
{
    g_autofree char *target = has_plain_journal(path) ? realpath(path, NULL) : NULL;
    sqlite3 *db = NULL;
    if (target && sqlite3_open_v2(target, &db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK)
        sqlite3_exec(db, "PRAGMA user_version", NULL, NULL, NULL);
    sqlite3_close(db);
}

bool mp_capture_file_check(struct mp_capture_file *file, const char *path, GError **error)
{
    follow_replacement(file);
    struct mp_file_header header = mp_capture_file_header(file);
    if (header.kind == MP_FILE_CAPTURE && !header.uses_wal)
        undo_unfinished_change(path);
    g_autofree char *fault = find_fault(file, path);
    if (fault)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "%s %s", path, fault);
    return !fault;
}
