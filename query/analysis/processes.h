/* The processes of a capture, and their threads. */
#ifndef MP_ANALYSIS_PROCESSES_H
#define MP_ANALYSIS_PROCESSES_H

#include "query/analysis/numbers.h"
#include "query/analysis/sql.h"

/* SQL for the first word of `command`. A server may have rewritten that to a title, as in "nginx: worker". */
#define MP_FIRST_WORD_SQL "rtrim(substr(command, 1, instr(command || ' ', ' ') - 1), ':')"

#define MP_FILE_NAME_SQL "substr(executable, length(rtrim(executable, replace(executable, '/', ''))) + 1)"

/* SQL for a process's name. Only the executable tells whether a space in `command` is part of its path. */
#define MP_PROGRAM_SQL \
    "iif(instr('/' || command || ' ', '/' || " MP_FILE_NAME_SQL " || ' '), " MP_FILE_NAME_SQL \
    ", " MP_FIRST_WORD_SQL ")"

/* A row of `processes`: a fork or an exec starts a new one. */
struct mp_process_info {
    int64_t id, pid, parent_pid;
    char *command;
    char *ending;             /* exit, signal, exec or unknown; NULL while it runs */
    char *leak_scan;          /* "done", or why no scan ran; NULL while it runs */
    bool is_recorded;         /* false if the shim never got into it */
    int exit_code;            /* -1 unless it is known */
    int signal;               /* 0 unless one killed it */
    int64_t start_ns, end_ns; /* while it runs, the end is that of the capture so far */
    /* Of its heap, so without tracked blocks. */
    int64_t peak_bytes, live_bytes, unfreed_bytes;
    struct mp_amount allocated;
};

/* A GArray of struct mp_process_info by id, never NULL. `ids` is a scope's process_ids: NULL for all. */
GArray *mp_processes_read(sqlite3 *db, const char *ids, GError **error);

/* The element with that id, or NULL. */
const struct mp_process_info *mp_process_with_id(const GArray *processes, int64_t id);

/* The last image of the first process, whose end is the end of the command. NULL if there is none. */
const struct mp_process_info *mp_process_of_command(const GArray *processes);

/* The signal that killed the first process, or 0. */
int mp_command_signal(sqlite3 *db, GError **error);

/* How many processes there were, if an exec does not count as a new one. */
int64_t mp_processes_count(sqlite3 *db, GError **error);

/* "exited with status 1", "was killed by signal 9", "ended" or "was still running". The caller frees it. */
char *mp_process_describe_ending(const struct mp_process_info *process);

/* Whether the recording was stopped while a scanned process ran on. `ids` is a scope's process_ids. */
bool mp_scanned_at_stop(sqlite3 *db, const char *ids, GError **error);

/* Whether processes that have ended left blocks that no longer count as live. */
bool mp_unfreed_exceeds_live(sqlite3 *db, GError **error);

struct mp_thread_info {
    int64_t id, process_id, pid;
    int64_t thread; /* the kernel's id */
    char *name;     /* or NULL */
};

/* A GArray of struct mp_thread_info by id, never NULL. `ids` is a scope's thread_ids: NULL for all. */
GArray *mp_threads_read(sqlite3 *db, const char *ids, GError **error);

/* The element with that id, or NULL. */
const struct mp_thread_info *mp_thread_with_id(const GArray *threads, int64_t id);

/* How many threads there were, if one that goes on after an exec counts once. */
int64_t mp_threads_count(sqlite3 *db, GError **error);

#endif
