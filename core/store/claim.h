/* Taking a path for a new capture without losing an older one. */
#ifndef MP_STORE_CLAIM_H
#define MP_STORE_CLAIM_H

#include <glib.h>

/* What happens if the path is taken. A numbered name is app.1.db for app.db, then app.2.db. */
enum mp_claim_rule {
    MP_CLAIM_REPLACING, /* a capture that nobody is recording is deleted */
    MP_CLAIM_ROTATING,  /* the same program's moves to a numbered name; after any other, the new one gets that
                         */
    MP_CLAIM_YIELDING,  /* whatever it is stays, and the new capture gets a numbered name */
};

/* `memprof run -o` sets it for the collector alone, to the program's pid, to ask for MP_CLAIM_REPLACING. */
#define MP_REPLACING_VARIABLE "MEMPROF_REPLACING_FOR"

struct mp_destination {
    char *path;
    enum mp_claim_rule rule;
    const char *program; /* for MP_CLAIM_ROTATING: as capture_info.program will have it */
};

/*
 * Gives a descriptor of a new, empty, private file with an exclusive flock on it, or -1. If that has a
 * numbered name, `destination->path` is freed and replaced. No file but an empty one or a capture is touched.
 */
int mp_claim_destination(struct mp_destination *destination, GError **error);

/* Removes the files that SQLite keeps beside a database. */
void mp_remove_logs(const char *path);

#endif
