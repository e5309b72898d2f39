#include "core/store/placement.h"

#include <dirent.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/seccomp.h"
#include "core/store/claim.h"

static const char *const log_suffixes[MP_LOG_FILES] = {"-shm", "-wal"};

static int open_folder(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool mp_placement_init(struct mp_placement *placement, int fd, const char *path)
{
    *placement = (struct mp_placement){.fd = fd, .folder_fd = -1, .path = realpath(path, NULL)};
    if (placement->path)
        placement->folder_fd = open_folder(placement->path);
    return placement->folder_fd >= 0;
}

void mp_placement_clear(struct mp_placement *placement)
{
    if (placement->folder_fd >= 0)
        close(placement->folder_fd);
    close(placement->fd);
    g_free(placement->path);
}

static bool is_named(const struct stat *file, int folder_fd, const char *path)
{
    struct stat named;
    return fstatat(folder_fd, path, &named, AT_SYMLINK_NOFOLLOW) == 0 && named.st_dev == file->st_dev &&
           named.st_ino == file->st_ino;
}

static char *log_path(const char *path, int log)
{
    return g_strconcat(path, log_suffixes[log], NULL);
}

/* Within `folder_fd`, which stays right when the folder is renamed. */
static char *log_name(const struct mp_placement *placement, int log)
{
    return log_path(strrchr(placement->path, '/') + 1, log);
}

void mp_placement_note_logs(struct mp_placement *placement)
{
    for (int log = 0; log < MP_LOG_FILES; log++) {
        g_autofree char *name = log_name(placement, log);
        fstatat(placement->folder_fd, name, &placement->logs[log], 0);
    }
}

static bool has_logs_at(const struct mp_placement *placement, const char *path)
{
    for (int log = 0; log < MP_LOG_FILES; log++) {
        g_autofree char *beside = log_path(path, log);
        if (!is_named(&placement->logs[log], AT_FDCWD, beside))
            return false;
    }
    return true;
}

/* Every connection holds a lock on its -shm. */
static bool has_other_logs_in_use(const struct mp_placement *placement, const char *path)
{
    g_autofree char *index = log_path(path, 0);
    if (is_named(&placement->logs[0], AT_FDCWD, index))
        return false;
    int fd = open(index, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    bool is_locked = fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
    close(fd);
    return is_locked;
}

/* Puts those that still have their names beside `path`. Without one, or if that fails, removes them. */
static void move_logs(const struct mp_placement *placement, const char *path)
{
    for (int log = 0; log < MP_LOG_FILES; log++) {
        g_autofree char *name = log_name(placement, log), *target = path ? log_path(path, log) : NULL;
        if (is_named(&placement->logs[log], placement->folder_fd, name) &&
            (!target || renameat(placement->folder_fd, name, AT_FDCWD, target) != 0))
            unlinkat(placement->folder_fd, name, 0);
    }
}

/* Without /proc, only the working directory has a path that the kernel will tell. */
static char *path_of_folder(int folder_fd)
{
    int start_fd = open(".", O_PATH | O_CLOEXEC);
    if (start_fd < 0)
        return NULL;
    char *path = fchdir(folder_fd) == 0 ? getcwd(NULL, 0) : NULL;
    if (fchdir(start_fd) != 0)
        g_clear_pointer(&path, g_free);
    close(start_fd);
    return path;
}

static char *search_folder(int folder_fd, const struct stat *file)
{
    int fd = openat(folder_fd, ".", O_RDONLY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return NULL;
    const struct dirent *entry;
    while ((entry = readdir(entries)) && !is_named(file, folder_fd, entry->d_name))
        continue;
    g_autofree char *folder = entry ? path_of_folder(folder_fd) : NULL;
    char *path = folder ? g_build_filename(folder, entry->d_name, NULL) : NULL;
    closedir(entries);
    return path;
}

static char *find_path(const struct mp_placement *placement, const struct stat *file)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", placement->fd);
    g_autofree char *path = g_file_read_link(link, NULL);
    return path && is_named(file, AT_FDCWD, path) ? g_steal_pointer(&path)
                                                  : search_folder(placement->folder_fd, file);
}

enum mp_whereabouts mp_placement_follow(struct mp_placement *placement)
{
    struct stat file;
    if (fstat(placement->fd, &file) != 0)
        return MP_NOT_FOUND;
    if (is_named(&file, AT_FDCWD, placement->path))
        return has_logs_at(placement, placement->path) ? MP_IN_PLACE : MP_WITHOUT_LOGS;

    g_autofree char *path = file.st_nlink ? find_path(placement, &file) : NULL;
    int folder_fd = path ? open_folder(path) : -1;
    move_logs(placement, folder_fd >= 0 && !has_other_logs_in_use(placement, path) ? path : NULL);
    if (folder_fd < 0)
        return file.st_nlink ? MP_NOT_FOUND : MP_DELETED;
    close(placement->folder_fd);
    placement->folder_fd = folder_fd;
    g_free(placement->path);
    placement->path = g_steal_pointer(&path);
    return has_logs_at(placement, placement->path) ? MP_RENAMED : MP_WITHOUT_LOGS;
}

int mp_placement_new_file(const struct mp_placement *placement, char **path)
{
    g_autofree char *folder = g_path_get_dirname(placement->path);
    *path = g_build_filename(folder, ".memprof-XXXXXX", NULL);
    struct stat old;
    int fd = fstat(placement->fd, &old) == 0 ? mkostemp(*path, O_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    /* The mode is for the old file's owner and group, so with others the file stays private. */
    if ((old.st_uid == geteuid() && old.st_gid == getegid()) ||
        MP_UNLESS_FATAL(SYS_fchown, fchown(fd, old.st_uid, old.st_gid)) == 0)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

int mp_placement_replace(struct mp_placement *placement, int fd, const char *path)
{
    struct stat old;
    if (fstat(placement->fd, &old) != 0 || !is_named(&old, AT_FDCWD, placement->path) ||
        rename(path, placement->path) != 0)
        return -1;
    mp_remove_logs(placement->path);
    int old_fd = placement->fd;
    placement->fd = fd;
    return old_fd;
}
