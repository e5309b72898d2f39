/*
 * A command is one file in query/cli/commands that defines `const struct mp_command mp_command_NAME`, and one
 * line in MP_COMMANDS below. commands/query.c is a short example.
 */
#ifndef MP_CLI_COMMAND_H
#define MP_CLI_COMMAND_H

#include <signal.h>

#include "query/analysis/stack_text.h"
#include "query/tables/capture.h"
#include "query/text/error.h"
#include "query/text/rows.h"
#include "query/text/terminal.h"
#include "query/text/units.h"

/* In the order of `memprof --help`. main.c says what sets the heavy ones apart. */
#define MP_COMMANDS(LIGHT, HEAVY) \
    LIGHT(run) \
    LIGHT(attach) \
    LIGHT(report) \
    HEAVY(view) \
    LIGHT(watch) \
    LIGHT(pools) \
    LIGHT(leaks) \
    LIGHT(holders) \
    LIGHT(why) \
    LIGHT(types) \
    LIGHT(snapshots) \
    LIGHT(peak) \
    LIGHT(top) \
    LIGHT(growth) \
    LIGHT(rss) \
    LIGHT(temporary) \
    LIGHT(rounding) \
    LIGHT(histogram) \
    LIGHT(zones) \
    LIGHT(frames) \
    HEAVY(annotate) \
    LIGHT(diff) \
    LIGHT(check) \
    LIGHT(export) \
    HEAVY(serve) \
    HEAVY(push) \
    LIGHT(query) \
    LIGHT(expand) \
    HEAVY(symbolize) \
    LIGHT(pause) \
    LIGHT(resume) \
    LIGHT(stop) \
    LIGHT(save) \
    LIGHT(mark) \
    LIGHT(snapshot) \
    HEAVY(generate)

enum mp_status { MP_STATUS_OK, MP_STATUS_OVER_BUDGET, MP_STATUS_ERROR };

enum mp_command_trait {
    MP_OPENS_CAPTURE = 1 << 0, /* the first operand; its notices go to standard error after the command */
    MP_TAKES_FORMAT = 1 << 1,  /* --format table|csv|json */
    MP_TAKES_FILTERS = 1 << 2, /* --pool, --thread, --from and the like */
    MP_TAKES_LIMIT = 1 << 3,   /* -n, --limit */
    MP_TAKES_PROGRAM = 1 << 4, /* options end at the first operand */
    MP_PRINTS_STACKS = 1 << 5, /* --full, --depth, --skip */
    MP_WEIGHS_CUT_STACKS =
        1 << 6,                 /* it calls mp_notice_undecided itself; for others, bytes allocated count */
    MP_REGROUPS = 1 << 7,       /* --depth, --skip */
    MP_TAKES_SNAPSHOT = 1 << 8, /* --snapshot */
    MP_TAKES_SINCE = 1 << 9,    /* --since */
    MP_TAKES_SUPPRESSIONS = 1 << 10, /* --suppressions */
    MP_TAKES_HOLDERS = 1 << 11,      /* --holder, --type */
    MP_TAKES_PROCESS = 1 << 12,      /* of the filters, only --process */
    MP_PRINTS_NAMES = 1 << 13,       /* --full */
    MP_RECORDS = 1 << 14,            /* the options of recording_options.h */
    MP_ANALYSIS = MP_OPENS_CAPTURE | MP_TAKES_FORMAT | MP_TAKES_FILTERS | MP_TAKES_LIMIT,
    MP_SNAPSHOT_ANALYSIS = MP_ANALYSIS | MP_TAKES_SNAPSHOT | MP_TAKES_SUPPRESSIONS | MP_TAKES_HOLDERS,
};

struct mp_invocation {
    char **operands;            /* all of them, ending with NULL */
    struct mp_capture *capture; /* these three with MP_OPENS_CAPTURE */
    sqlite3 *db;
    mp_scope *scope;
    struct mp_criteria criteria;
    enum mp_format format;
    enum mp_stack_style stack_style;
    int depth;     /* 0 without --depth */
    int64_t limit; /* most rows to print. By default 20 in a table, and all (INT64_MAX) in CSV and JSON. */
};

struct mp_command {
    const char *name;
    const char *operands;    /* as the usage line shows them: "FILE [SQL]" */
    const char *summary;     /* one line, without a full stop */
    const char *description; /* more for --help, or NULL */
    const char *example;     /* a whole command line, or several on lines of their own */
    /* Its own options, or NULL. Take text as G_OPTION_ARG_FILENAME, which passes any bytes in any locale. */
    const GOptionEntry *options;
    unsigned traits;
    unsigned min_operands, max_operands;
    /* If it sets *error, that is printed and the status is MP_STATUS_ERROR, whatever it returns. */
    enum mp_status (*run)(const struct mp_invocation *call, GError **error);
};

#define MP_DECLARE_COMMAND(name) extern const struct mp_command mp_command_##name;
MP_COMMANDS(MP_DECLARE_COMMAND, MP_DECLARE_COMMAND)

#define MP_COMMAND_ADDRESS(name) &mp_command_##name,

/* Every command, ending with NULL. Only the heavy commands may use it. */
extern const struct mp_command *const mp_commands[];

/* A command's own options and the shared ones that it takes, as a zero-terminated GArray of GOptionEntry. */
GArray *mp_command_options(const struct mp_command *command);

/* `argv` begins with the command's name. Prints any error and returns the exit status. */
int mp_command_execute(const struct mp_command *command, char **argv);

/* For a command that goes on until SIGINT or SIGTERM: blocks them, also in the threads that it starts. */
sigset_t mp_command_block_endings(void);

/* Opens a capture whose long queries show progress on a terminal. */
struct mp_capture *mp_command_open(const char *path, GError **error);

/* The same in one transaction, so that the parts of an answer agree, and regrouped as --depth and --skip say.
 */
struct mp_capture *mp_command_open_consistent(const char *path, GError **error);

/* Prints what a reader must know about a capture on standard error, after `label` unless that is NULL. */
void mp_command_print_notices(struct mp_capture *capture, const char *label);

/* Says on standard error how much of a measure --function may have missed, because stacks are cut. */
void mp_notice_undecided(const mp_scope *scope, enum mp_measure measure, GError **error);

#endif
