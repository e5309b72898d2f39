/*
 * Where the file of a running capture is. SQLite knows a database and its two logs, -wal and -shm, by their
 * names alone, but the user may rename or delete any of them, and another run may then take the names.
 */
#ifndef MP_STORE_LOCATION_H
#define MP_STORE_LOCATION_H

#include <stdbool.h>
#include <sys/stat.h>

enum { MP_LOG_FILES = 2 };

struct mp_location {
    int fd; /* holds the flock */
    int folder_fd;
    char *path; /* absolute and without links; the last that was known */
    struct stat logs[MP_LOG_FILES];
};

/* Takes over `fd`, also if it fails. Sets errno. */
bool mp_location_init(struct mp_location *location, int fd, const char *path);
void mp_location_clear(struct mp_location *location);

/* Call it when SQLite has opened the logs. */
void mp_location_note_logs(struct mp_location *location);

enum mp_whereabouts {
    MP_IN_PLACE,
    MP_RENAMED,      /* `path` is the new name, and the logs have been put beside it */
    MP_WITHOUT_LOGS, /* `path` is right, but the logs there are gone or someone else's */
    MP_NOT_FOUND,    /* it has a name somewhere; the logs have been removed */
    MP_DELETED,      /* likewise, but it has none */
};

enum mp_whereabouts mp_location_follow(struct mp_location *location);

/* An empty file beside the capture, with its owner and mode and a flock. -1 on failure. Free *path. */
int mp_location_new_file(const struct mp_location *location, char **path);

/* Puts such a file in the capture's place, without logs. Gives the descriptor of the old one, or -1. */
int mp_location_replace(struct mp_location *location, int fd, const char *path);

#endif
