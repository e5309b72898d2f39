#include "core/store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/store/built_in.h"
#include "core/store/format.h"

enum {
    LEAST_UNCAPPED_LOG_BYTES = 64 << 20,
    KEPT_LOG_BYTES = 16 << 20, /* of an emptied log's file, since writing over it is faster than growing it */
    LEAST_LOG_SHARE = 16,      /* of a file that fills its cap */
    SPARE_SHARE = 4,           /* of the file; so much of the disk is left for the log and for growth */
    COPY_STEP_PAGES = 64,
    RECOVERY_WAIT_MS = 1000, /* for a client that is rebuilding the log's index as we connect */
};

/* The bytes that SQLite locks, from https://www.sqlite.org/lockingv3.html and its os.h */
enum { PENDING_BYTE = 1 << 30, SHARED_FIRST_BYTE = PENDING_BYTE + 2, SHARED_BYTES = 510 };

struct mp_copy {
    int fd;
    char *path;
    sqlite3 *db;
    sqlite3_backup *backup;
};

static bool lock_shared_bytes(int fd, int command, short type)
{
    struct flock lock = {.l_type = type, .l_start = SHARED_FIRST_BYTE, .l_len = SHARED_BYTES};
    return fcntl(fd, command, &lock) == 0;
}

/* It lasts until this process connects, which turns it into SQLite's shared lock. */
static bool keep_clients_out(int fd)
{
    return lock_shared_bytes(fd, F_SETLK, F_WRLCK);
}

/* A client that asks for an exclusive lock never gets it while we are connected, but it bars new readers. */
static bool bars_readers(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = PENDING_BYTE, .l_len = 1};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static int note_log_size(void *data, sqlite3 *db G_GNUC_UNUSED, const char *name G_GNUC_UNUSED, int pages)
{
    ((struct mp_database *)data)->log_bytes = (uint64_t)pages * MP_PAGE_BYTES;
    return SQLITE_OK;
}

static void connect(struct mp_database *database)
{
    struct mp_statements *statements = &database->statements;
    sqlite3 *db = NULL;
    int status =
        sqlite3_open_v2(database->placement.path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    statements->db = db;
    if (status != SQLITE_OK) {
        mp_statements_fail(statements, status, g_strerror(sqlite3_system_errno(db)));
        return;
    }
    uint64_t kept_bytes = database->max_bytes ? database->max_bytes / LEAST_LOG_SHARE : KEPT_LOG_BYTES;
    g_autofree char *settings =
        g_strdup_printf("PRAGMA synchronous = OFF; PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY;"
                        "PRAGMA journal_size_limit = %d",
                        (int)MIN(kept_bytes, KEPT_LOG_BYTES));
    sqlite3_busy_timeout(db, RECOVERY_WAIT_MS);
    mp_statements_script(statements, settings);
    sqlite3_busy_timeout(db, 0);
    sqlite3_wal_hook(db, note_log_size, database);
    mp_placement_note_logs(&database->placement);
    database->needs_copy = false;
}

static void disconnect(struct mp_database *database)
{
    g_hash_table_remove_all(database->statements.prepared);
    sqlite3_close(g_steal_pointer(&database->statements.db));
}

/* SQLite must not delete logs by names that are no longer theirs. */
static void disconnect_leaving_logs(struct mp_database *database)
{
    sqlite3_db_config(database->statements.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    disconnect(database);
}

static void close_copy(struct mp_copy *copy)
{
    sqlite3_backup_finish(g_steal_pointer(&copy->backup));
    sqlite3_close(g_steal_pointer(&copy->db));
}

static void drop_copy(struct mp_database *database)
{
    g_autofree struct mp_copy *copy = g_steal_pointer(&database->copy);
    if (!copy)
        return;
    close_copy(copy);
    if (copy->fd >= 0) {
        unlinkat(database->placement.folder_fd, strrchr(copy->path, '/') + 1, 0);
        close(copy->fd);
    }
    g_free(copy->path);
}

static bool make_copy_file(struct mp_database *database)
{
    database->copy = g_new0(struct mp_copy, 1);
    database->copy->fd = mp_placement_new_file(&database->placement, &database->copy->path);
    return database->copy->fd >= 0;
}

static bool switch_to_copy(struct mp_database *database)
{
    struct mp_copy *copy = database->copy;
    close_copy(copy);
    keep_clients_out(copy->fd);
    int old_fd = mp_placement_replace(&database->placement, copy->fd, copy->path);
    if (old_fd < 0)
        return false;
    copy->fd = -1;
    if (database->statements.db)
        disconnect_leaving_logs(database);
    close(old_fd);
    database->log_bytes = 0;
    return true;
}

static bool start_copy(struct mp_database *database)
{
    if (database->is_nameless || !make_copy_file(database))
        return false;
    struct mp_copy *copy = database->copy;
    return sqlite3_open_v2(copy->path, &copy->db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
           sqlite3_exec(copy->db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL, NULL) ==
               SQLITE_OK &&
           (copy->backup = sqlite3_backup_init(copy->db, "main", database->statements.db, "main"));
}

enum mp_copy_progress mp_database_copy(struct mp_database *database)
{
    int status = database->copy || start_copy(database)
                     ? sqlite3_backup_step(database->copy->backup, COPY_STEP_PAGES)
                     : SQLITE_CANTOPEN;
    if (status == SQLITE_OK)
        return MP_COPY_GOES_ON;
    bool is_done = status == SQLITE_DONE && switch_to_copy(database);
    drop_copy(database);
    if (is_done)
        connect(database);
    return is_done ? MP_COPY_DONE : MP_COPY_FAILED;
}

/* Sets errno on failure. */
static bool write_empty_capture(struct mp_database *database)
{
    /* A client may have come upon the file while it was empty. */
    if (!keep_clients_out(database->placement.fd) || mp_database_file_bytes(database) > 0) {
        if (make_copy_file(database))
            switch_to_copy(database);
        drop_copy(database);
    }
    for (size_t done = 0; done < mp_empty_db_bytes;) {
        ssize_t count = write(database->placement.fd, mp_empty_db + done, mp_empty_db_bytes - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += MAX(count, 0);
    }
    return true;
}

static int keep_owner(int fd G_GNUC_UNUSED, uid_t user G_GNUC_UNUSED, gid_t group G_GNUC_UNUSED)
{
    return 0;
}

void mp_database_create(struct mp_database *database, int fd, const char *path, uint64_t max_bytes)
{
    /* As root, SQLite gives the logs the owner that they have anyway. */
    sqlite3_vfs *files = sqlite3_vfs_find(NULL);
    if (mp_seccomp_kills(SYS_fchown))
        files->xSetSystemCall(files, "fchown", (sqlite3_syscall_ptr)keep_owner);

    *database = (struct mp_database){.max_bytes = max_bytes};
    mp_statements_init(&database->statements, NULL);
    if (mp_placement_init(&database->placement, fd, path) && write_empty_capture(database))
        connect(database);
    else
        mp_statements_fail(&database->statements, SQLITE_IOERR, g_strerror(errno));
}

void mp_database_close(struct mp_database *database)
{
    drop_copy(database);
    disconnect(database);
    mp_statements_clear(&database->statements);
    /* Last, since closing any descriptor of the file drops SQLite's locks. */
    mp_placement_clear(&database->placement);
}

uint64_t mp_database_file_bytes(const struct mp_database *database)
{
    struct stat status;
    return fstat(database->placement.fd, &status) == 0 ? status.st_size : 0;
}

bool mp_database_has_disk_for(const struct mp_database *database, uint64_t size_bytes)
{
    struct statfs disk;
    /* Some file systems state no size. */
    if (MP_UNLESS_FATAL(SYS_fstatfs, fstatfs(database->placement.fd, &disk)) != 0 || disk.f_blocks == 0)
        return true;
    return disk.f_bavail * disk.f_bsize >= size_bytes + mp_database_file_bytes(database) / SPARE_SHARE;
}

bool mp_database_in_transaction(const struct mp_database *database)
{
    return database->statements.db && !sqlite3_get_autocommit(database->statements.db);
}

static void connect_under_new_name(struct mp_database *database)
{
    /* Meanwhile no client may take itself for the last, or get an exclusive lock. */
    lock_shared_bytes(database->placement.fd, F_OFD_SETLK, F_RDLCK);
    disconnect_leaving_logs(database);
    connect(database);
    lock_shared_bytes(database->placement.fd, F_OFD_SETLK, F_UNLCK);
}

static enum mp_obstacle follow(struct mp_database *database)
{
    enum mp_whereabouts whereabouts = mp_placement_follow(&database->placement);
    bool is_barred = bars_readers(database->placement.fd);
    database->is_nameless = whereabouts == MP_NOT_FOUND || whereabouts == MP_DELETED;
    if (whereabouts == MP_DELETED)
        mp_statements_fail(&database->statements, SQLITE_CANTOPEN,
                           "it was deleted, or moved to another file system");
    if (database->is_nameless)
        return MP_NO_OBSTACLE;
    if (whereabouts == MP_RENAMED)
        drop_copy(database);
    if (whereabouts == MP_RENAMED && !is_barred)
        connect_under_new_name(database);
    else if (whereabouts != MP_IN_PLACE)
        database->needs_copy = true;
    return database->needs_copy ? MP_OBSTACLE_LOGS : is_barred ? MP_OBSTACLE_READER : MP_NO_OBSTACLE;
}

/* False only if a client has the lock. */
static bool take_write_lock(struct mp_database *database)
{
    struct mp_statements *statements = &database->statements;
    if (statements->error)
        return true;
    mp_statements_run_sql(statements, "BEGIN IMMEDIATE");
    if (!statements->error || statements->error->code != SQLITE_BUSY)
        return true;
    g_clear_error(&statements->error);
    return false;
}

static enum mp_obstacle truncate_log(struct mp_database *database)
{
    sqlite3 *db = database->statements.db;
    if (sqlite3_wal_checkpoint_v2(db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) != SQLITE_BUSY) {
        database->log_bytes = 0;
        return MP_NO_OBSTACLE;
    }
    if (!take_write_lock(database))
        return MP_OBSTACLE_WRITER;
    mp_statements_run_sql(&database->statements, "ROLLBACK");
    return MP_OBSTACLE_READER;
}

/* It grows with the file, so that the cost of copies stays in step with what is written. */
static uint64_t log_limit_bytes(const struct mp_database *database)
{
    uint64_t file_bytes = mp_database_file_bytes(database), max_bytes = database->max_bytes;
    uint64_t limit_bytes = MAX(file_bytes, LEAST_UNCAPPED_LOG_BYTES);
    if (!max_bytes)
        return limit_bytes;
    /* The next commit comes on top, and emptying the log can make the file grow by as much. */
    uint64_t room_bytes = max_bytes - MIN(file_bytes, max_bytes);
    return MIN(limit_bytes, MAX(room_bytes / 3, file_bytes / LEAST_LOG_SHARE / 2));
}

static enum mp_obstacle prepare(struct mp_database *database)
{
    enum mp_obstacle obstacle = follow(database);
    if (obstacle || database->statements.error || database->log_bytes < log_limit_bytes(database))
        return obstacle;
    return truncate_log(database);
}

bool mp_database_begin_regardless(struct mp_database *database)
{
    if (!take_write_lock(database))
        return false;
    drop_copy(database);
    return true;
}

enum mp_obstacle mp_database_begin(struct mp_database *database)
{
    if (database->statements.error || mp_database_in_transaction(database))
        return MP_NO_OBSTACLE;
    enum mp_obstacle obstacle = database->is_single_file ? MP_NO_OBSTACLE : prepare(database);
    return obstacle || mp_database_begin_regardless(database) ? obstacle : MP_OBSTACLE_WRITER;
}

enum mp_obstacle mp_database_commit(struct mp_database *database)
{
    mp_statements_run_sql(&database->statements, "COMMIT");
    if (database->statements.error || database->is_single_file)
        return MP_NO_OBSTACLE;
    /* Under a name that the logs have not followed, clients read the file alone, and would see it change. */
    if (prepare(database) == MP_OBSTACLE_LOGS)
        return MP_OBSTACLE_LOGS;
    /* The file alone is all that they have then, and all that `mv` takes to another file system. */
    if (!database->statements.error && database->log_bytes)
        sqlite3_wal_checkpoint_v2(database->statements.db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    return MP_NO_OBSTACLE;
}

enum mp_obstacle mp_database_empty_log(struct mp_database *database, bool has_copy_failed)
{
    if (database->is_single_file || !database->statements.db)
        return MP_NO_OBSTACLE;
    enum mp_obstacle obstacle = follow(database);
    return obstacle && !has_copy_failed ? obstacle : truncate_log(database);
}

bool mp_database_become_single_file(struct mp_database *database)
{
    if (database->is_single_file || !database->statements.db || follow(database) || database->is_nameless)
        return database->is_single_file;
    /* With the journal in memory, the change is one write of the header, which no kill can cut in two. */
    sqlite3 *db = database->statements.db;
    database->is_single_file =
        sqlite3_exec(db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = MEMORY", NULL, NULL, NULL) ==
        SQLITE_OK;
    sqlite3_exec(db,
                 database->is_single_file ? "PRAGMA journal_mode = DELETE" : "PRAGMA locking_mode = NORMAL",
                 NULL, NULL, NULL);
    return database->is_single_file;
}

void mp_database_release(struct mp_database *database)
{
    if (database->is_single_file)
        disconnect(database);
    flock(database->placement.fd, LOCK_UN);
}
