#include "core/symbols/perf_map_file.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/symbols/perf_map.h"

enum { READ_BYTES = 1 << 16, TAIL_BYTES = 64, START_TIME_FIELD = 22 };

#define NS_PER_SECOND INT64_C(1000000000)

/* File times and start times are both coarse. */
#define CLOCK_SLACK_NS (NS_PER_SECOND / 10)

struct mp_perf_map_file {
    pid_t pid;
    uint64_t start_ticks; /* tells the process from others with its pid; 0 if it was gone */
    int64_t start_ns;     /* since the epoch */
    uid_t user;
    char name[32];

    GMutex lock;
    int folder_fd, fd;     /* held so that they outlast the process, its root and the file's name */
    off_t offset;          /* of the first line that was not read to its end */
    char tail[TAIL_BYTES]; /* what came before `offset`, which tells a longer file from a rewritten one */
    size_t tail_size;
    struct mp_perf_map *map; /* NULL until there is a file */
};

static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static uint64_t start_ticks_of(pid_t pid)
{
    g_autofree char *text = read_proc(pid, "stat");
    const char *at = text ? strrchr(text, ')') : NULL; /* the end of the second field */
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? g_ascii_strtoull(at, NULL, 10) : 0;
}

/* The last number on a line of /proc/PID/status. */
static uint64_t last_number(const char *status, const char *label, uint64_t otherwise)
{
    const char *at = status ? strstr(status, label) : NULL;
    if (!at)
        return otherwise;
    at += strlen(label);
    const char *tab = memrchr(at, '\t', strcspn(at, "\n"));
    return tab ? g_ascii_strtoull(tab, NULL, 10) : otherwise;
}

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static int64_t ticks_to_epoch_ns(uint64_t ticks)
{
    struct timespec since_boot;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    return g_get_real_time() * 1000 - nanoseconds(since_boot) +
           (int64_t)ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Anyone can write to /tmp, and earlier processes with the same pid leave their maps there. */
static bool is_its_own(const struct mp_perf_map_file *file, const struct stat *status)
{
    if (!S_ISREG(status->st_mode) || nanoseconds(status->st_mtim) < file->start_ns - CLOCK_SLACK_NS)
        return false;
    /* A server may have changed its user since. */
    g_autofree char *now = status->st_uid == file->user ? NULL : read_proc(file->pid, "status");
    return status->st_uid == last_number(now, "\nUid:", file->user);
}

/* Turns to the file that now has the name, if that is another. */
static void reopen(struct mp_perf_map_file *file)
{
    struct stat named, held;
    if (fstatat(file->folder_fd, file->name, &named, AT_SYMLINK_NOFOLLOW) != 0 ||
        (fstat(file->fd, &held) == 0 && held.st_ino == named.st_ino) || !is_its_own(file, &named))
        return;
    close_fd(&file->fd);
    file->fd = openat(file->folder_fd, file->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fstat(file->fd, &held) != 0 || !is_its_own(file, &held))
        close_fd(&file->fd);
    file->offset = 0;
    file->tail_size = 0;
}

static void read_new_lines(struct mp_perf_map_file *file)
{
    if (file->fd < 0)
        return;
    if (!file->map)
        file->map = mp_perf_map_new();
    g_autofree char *text = g_malloc(READ_BYTES);
    if (pread(file->fd, text, file->tail_size, file->offset - (off_t)file->tail_size) !=
            (ssize_t)file->tail_size ||
        memcmp(text, file->tail, file->tail_size) != 0) {
        file->offset = 0;
        file->tail_size = 0;
    }
    for (ssize_t size = READ_BYTES;
         size == READ_BYTES && (size = pread(file->fd, text, READ_BYTES, file->offset)) > 0;) {
        size_t done = mp_perf_map_add(file->map, text, (size_t)size);
        if (done == 0 && size < READ_BYTES)
            break;
        done = done ? done : READ_BYTES; /* a longer line is cut */
        file->offset += (off_t)done;
        file->tail_size = MIN(done, TAIL_BYTES);
        memcpy(file->tail, text + done - file->tail_size, file->tail_size);
    }
}

static void catch_up(struct mp_perf_map_file *file)
{
    if (file->folder_fd >= 0)
        reopen(file);
    read_new_lines(file);
}

struct mp_perf_map_file *mp_perf_map_file_open(pid_t pid, int64_t earliest_ns)
{
    struct mp_perf_map_file *file = g_new0(struct mp_perf_map_file, 1);
    g_autofree char *status = read_proc(pid, "status");
    g_autofree char *folder = g_strdup_printf("/proc/%d/root/tmp", pid);
    file->pid = pid;
    file->start_ticks = start_ticks_of(pid);
    file->start_ns = file->start_ticks ? ticks_to_epoch_ns(file->start_ticks) : earliest_ns;
    file->user = (uid_t)last_number(status, "\nUid:", geteuid());
    pid_t own_pid = (pid_t)last_number(status, "\nNSpid:", (uint64_t)pid);
    snprintf(file->name, sizeof file->name, "perf-%d.map", own_pid);
    file->fd = -1;
    file->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file->folder_fd < 0 && own_pid == pid)
        file->folder_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file->folder_fd >= 0)
        reopen(file);
    return file;
}

void mp_perf_map_file_free(struct mp_perf_map_file *file)
{
    close_fd(&file->fd);
    close_fd(&file->folder_fd);
    g_clear_pointer(&file->map, mp_perf_map_free);
    g_mutex_clear(&file->lock);
    g_free(file);
}

bool mp_perf_map_file_exists(struct mp_perf_map_file *file)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    return file->fd >= 0 || file->map;
}

const char *mp_perf_map_file_find(struct mp_perf_map_file *file, uint64_t address)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    catch_up(file);
    return file->map ? mp_perf_map_find(file->map, address) : NULL;
}

bool mp_perf_map_file_pid_reused(const struct mp_perf_map_file *file)
{
    uint64_t ticks = start_ticks_of(file->pid);
    return ticks && ticks != file->start_ticks;
}

bool mp_perf_map_file_finish_if_ended(struct mp_perf_map_file *file)
{
    if (file->start_ticks && start_ticks_of(file->pid) == file->start_ticks)
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    catch_up(file);
    close_fd(&file->fd);
    close_fd(&file->folder_fd);
    return true;
}
