/* The collector's side of wire/arena.h. The program can overwrite an arena, so all that is read is checked.
 */
#ifndef MP_INTAKE_ARENAS_H
#define MP_INTAKE_ARENAS_H

#include <glib.h>

#include "wire/arena.h"

#define MP_OVERWRITTEN "the program overwrote memprof's shared memory"

/* In place of the descriptor, where we had none to spare. Only the pids that we know then count as present.
 */
enum { MP_PRESENCE_UNKNOWN = -2 };

/* Any thread may drop a reference to either of these. */

struct mp_known_arena {
    struct mp_arena view;
    uint64_t inode;
    int presence_fd;                           /* -1 once no process has the presence page mapped */
    _Atomic bool is_handed_over;               /* its first process has mapped it, or never will */
    pid_t first_pid;                           /* in our pid namespace; 0 if it has none there */
    bool in_other_pid_namespace;               /* its first process is */
    char *command;                             /* its first process's */
    GHashTable *processes;                     /* by the segment of their record */
    uint16_t late_module_ids[MP_LATE_MODULES]; /* 0 until that module has been opened */
    uint64_t empty_since_ns;                   /* 0 while it has processes that we know */
    _Atomic int references;
};

struct mp_segment {
    struct mp_known_arena *arena;
    mp_segment_id id;
    struct mp_segment_header header; /* our copy */
    void *contents;                  /* after the header */
    _Atomic int references;
};

/* Takes over `presence_fd`. NULL sets errno. */
struct mp_known_arena *mp_known_arena_new(int fd, int presence_fd, pid_t first_pid);
struct mp_known_arena *mp_known_arena_ref(struct mp_known_arena *arena);
void mp_known_arena_unref(struct mp_known_arena *arena);

/* True once every process that had it has ended, exec'd or begun to exit. It costs a system call. */
bool mp_known_arena_is_deserted(struct mp_known_arena *arena);

/* Appends the segments that are new, oldest first. Returns NULL, or why some can never be read. */
const char *mp_known_arena_take_new(struct mp_known_arena *arena, GPtrArray *segments);

struct mp_segment *mp_segment_ref(struct mp_segment *segment);

/* The last reference frees its memory, so its process must have finished with it. */
void mp_segment_unref(struct mp_segment *segment);

#endif
