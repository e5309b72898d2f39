/*
 * Where the file of a running capture is. SQLite knows a database and its two logs, -wal and -shm, by their
 * names alone, but the user may rename or delete any of them, and another run may then take the names.
 */
#ifndef MP_STORE_PLACEMENT_H
#define MP_STORE_PLACEMENT_H

#include <stdbool.h>
#include <sys/stat.h>

enum { MP_LOG_FILES = 2 };

struct mp_placement {
    int fd; /* holds the flock */
    int folder_fd;
    char *path; /* absolute and without links; the last that was known */
    struct stat logs[MP_LOG_FILES];
};

/* Takes over `fd`, also if it fails. Sets errno. */
bool mp_placement_init(struct mp_placement *placement, int fd, const char *path);
void mp_placement_clear(struct mp_placement *placement);

/* Call it when SQLite has opened the logs. */
void mp_placement_note_logs(struct mp_placement *placement);

enum mp_whereabouts {
    MP_IN_PLACE,
    MP_RENAMED,      /* `path` is the new name, and the logs have been put beside it */
    MP_WITHOUT_LOGS, /* `path` is right, but the logs there are gone or someone else's */
    MP_NOT_FOUND,    /* it has a name somewhere; the logs have been removed */
    MP_DELETED,      /* likewise, but it has none */
};

enum mp_whereabouts mp_placement_follow(struct mp_placement *placement);

/* An empty file beside the capture, with its owner and mode and a flock. -1 on failure. Free *path. */
int mp_placement_new_file(const struct mp_placement *placement, char **path);

/* Puts such a file in the capture's place, without logs. Gives the descriptor of the old one, or -1. */
int mp_placement_replace(struct mp_placement *placement, int fd, const char *path);

#endif
