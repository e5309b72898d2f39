#include "core/store/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/store/format.h"
#include "core/store/sqlite.h"

enum { LOCK_TRIES = 50, LOCK_PAUSE_US = 5000, CLAIM_TRIES = 8, MAX_NUMBER = 999999999 };

/* How an attempt to clear a path ends. */
enum clearing { CLEARED, OCCUPIED, REFUSED };

static const char *const log_suffixes[] = {"-wal", "-shm", "-journal"};

static enum clearing refuse(GError **error, const char *path, const char *reason)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot write %s: %s", path, reason);
    return REFUSED;
}

/* A reader holds the lock for an instant to test it, and the previous run may be just finishing. */
static bool lock(int fd)
{
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            return false;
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

void mp_remove_logs(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(log_suffixes); i++) {
        g_autofree char *log = g_strconcat(path, log_suffixes[i], NULL);
        unlink(log);
    }
}

/* A new, locked file, or -1 and errno. That is EEXIST also if another run took it before we could lock it. */
static int create(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -1;
    bool is_locked = lock(fd);
    int cause = is_locked || errno == EWOULDBLOCK ? EEXIST : errno;
    if (is_locked && is_at(fd, path)) {
        mp_remove_logs(path);
        return fd;
    }
    close(fd);
    errno = cause;
    return -1;
}

static guint64 highest_number(const char *folder, const char *stem, const char *extension)
{
    guint64 highest = 0;
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        if (!g_str_has_prefix(name, stem))
            continue;
        char *rest;
        guint64 number = g_ascii_strtoull(name + strlen(stem), &rest, 10);
        if (number <= MAX_NUMBER && g_str_has_prefix(rest, extension))
            highest = MAX(highest, number);
    }
    return highest;
}

/* As create does. The numbers rise, so that they give the order also once older files have been deleted. */
static int create_numbered(const char *path, char **numbered)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    const char *extension = strrchr(name + 1, '.') ? strrchr(name, '.') : strchr(name, '\0');
    g_autofree char *stem = g_strdup_printf("%.*s.", (int)(extension - name), name);
    for (guint64 number = highest_number(folder, stem, extension) + 1;; number++) {
        g_free(*numbered);
        *numbered = g_strdup_printf("%s/%s%" G_GUINT64_FORMAT "%s", strcmp(folder, "/") ? folder : "", stem,
                                    number, extension);
        int fd = create(*numbered);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

/* The logs go first: as soon as the capture has left, another run may take its name and remove them. */
static bool rename_with_logs(const char *from, const char *to)
{
    for (size_t i = 0; i < G_N_ELEMENTS(log_suffixes); i++) {
        g_autofree char *old_log = g_strconcat(from, log_suffixes[i], NULL);
        g_autofree char *new_log = g_strconcat(to, log_suffixes[i], NULL);
        if (rename(old_log, new_log) != 0 && errno != ENOENT)
            return false;
    }
    return rename(from, to) == 0;
}

static bool move_aside(const char *path)
{
    g_autofree char *numbered = NULL;
    int placeholder = create_numbered(path, &numbered);
    if (placeholder < 0)
        return false;
    bool has_moved = rename_with_logs(path, numbered);
    if (!has_moved) {
        unlink(numbered);
        rename_with_logs(numbered, path);
    }
    close(placeholder);
    return has_moved;
}

/* It takes no lock, and makes or changes no file. Close the result even if it cannot be read. */
static sqlite3 *open_unnoticed(const char *path)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL), *escaped = g_uri_escape_string(path, NULL, false);
    g_autofree char *uri =
        g_strconcat("file:", escaped, access(log, F_OK) == 0 ? "?vfs=unix-none" : "?immutable=1", NULL);
    sqlite3 *db = NULL;
    sqlite3_open_v2(uri, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_exec(db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
    return db;
}

/* A capture that was cut off before it named its program is anybody's. */
static bool is_capture_of(const char *path, uint32_t format, const char *program)
{
    sqlite3 *db = open_unnoticed(path);
    sqlite3_stmt *row = NULL;
    sqlite3_prepare_v2(db,
                       format == MP_OLDEST_FORMAT_VERSION
                           ? "SELECT substr(command, 1, instr(command || ' ', ' ') - 1) FROM capture_info"
                           : "SELECT program FROM capture_info",
                       -1, &row, NULL);
    bool is_read = row && sqlite3_step(row) == SQLITE_ROW;
    const char *recorded = is_read ? (const char *)sqlite3_column_text(row, 0) : NULL;
    g_autofree char *name = recorded ? g_path_get_basename(recorded) : NULL;
    sqlite3_finalize(row);
    sqlite3_close(db);
    return is_read && (!name || strcmp(name, program) == 0);
}

static enum clearing clear_opened(int fd, const char *path, const struct mp_destination *wanted,
                                  GError **error)
{
    bool replaces = wanted->rule == MP_CLAIM_REPLACING;
    struct mp_file_header header = mp_file_header_read(fd);
    if (header.kind != MP_FILE_EMPTY && header.kind != MP_FILE_CAPTURE)
        return refuse(error, path, "it exists and is not a memprof capture");
    if (!replaces && header.kind == MP_FILE_CAPTURE && !is_capture_of(path, header.version, wanted->program))
        return OCCUPIED;
    if (!lock(fd))
        return replaces
                   ? refuse(error, path,
                            errno == EWOULDBLOCK ? "another run is recording into it" : g_strerror(errno))
                   : OCCUPIED;
    /* Another run may have replaced it meanwhile, or have recorded into it. */
    if (!is_at(fd, path) || mp_file_header_read(fd).kind != header.kind)
        return CLEARED;
    if (!replaces && header.kind == MP_FILE_CAPTURE)
        return move_aside(path) ? CLEARED : OCCUPIED;
    /* Unlinking, unlike truncating, leaves whoever reads the old capture undisturbed. */
    return unlink(path) == 0 ? CLEARED : refuse(error, path, g_strerror(errno));
}

/* CLEARED means that creating the file is worth another try. */
static enum clearing clear(const char *path, const struct mp_destination *wanted, GError **error)
{
    if (wanted->rule == MP_CLAIM_YIELDING)
        return OCCUPIED;
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return refuse(error, path, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return CLEARED;
    if (fd < 0)
        return wanted->rule == MP_CLAIM_ROTATING ? OCCUPIED : refuse(error, path, g_strerror(errno));
    enum clearing outcome = clear_opened(fd, path, wanted, error);
    close(fd);
    return outcome;
}

int mp_claim_destination(struct mp_destination *destination, GError **error)
{
    /* SQLite follows a link too, and puts its logs beside the target. */
    g_autofree char *target =
        destination->rule == MP_CLAIM_YIELDING ? NULL : realpath(destination->path, NULL);
    g_autofree char *path = g_strdup(target ? target : destination->path);
    enum clearing outcome = CLEARED;
    for (int tries = 0; outcome == CLEARED && tries < CLAIM_TRIES; tries++) {
        int fd = create(path);
        if (fd >= 0)
            return fd;
        outcome = errno == EEXIST ? clear(path, destination, error) : refuse(error, path, g_strerror(errno));
    }
    if (outcome == CLEARED && destination->rule == MP_CLAIM_REPLACING)
        outcome = refuse(error, path, "other runs keep replacing it");
    if (outcome == REFUSED)
        return -1;
    int fd = create_numbered(path, &destination->path);
    if (fd < 0)
        refuse(error, destination->path, g_strerror(errno));
    return fd;
}
