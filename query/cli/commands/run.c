#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/store/claim.h"
#include "query/cli/child.h"
#include "query/cli/command.h"
#include "query/cli/preload.h"
#include "query/cli/recording_options.h"
#include "query/cli/summary_line.h"
#include "wire/sandbox.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static char *allocator;

static const GOptionEntry options[] = {
    {"allocator", 0, 0, G_OPTION_ARG_FILENAME, &allocator,
     "Run on jemalloc, mimalloc, tcmalloc or this library", "NAME"},
    {0},
};

/* Asked before recording starts, so that a typing mistake does not replace the last capture. */
static int why_not_runnable(const char *program)
{
    g_autofree char *found = g_find_program_in_path(program);
    if (found)
        return 0;
    if (!strchr(program, '/'))
        return ENOENT;
    return access(program, X_OK) != 0 ? errno : EISDIR;
}

static int report_not_runnable(const char *program, int cause)
{
    bool is_here = !strchr(program, '/') && g_file_test(program, G_FILE_TEST_IS_REGULAR);
    if (cause == ENOENT && is_here)
        mp_notice("cannot run %s: it is not on the PATH; did you mean ./%s?", program, program);
    else
        mp_notice("cannot run %s: %s", program, g_strerror(cause));
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* Returns the wait status to end with, unless it sets *error. */
static int record(char **argv, const mp_preload *preload, bool *still_recording, GError **error)
{
    struct mp_child child;
    if (!mp_child_fork(&child, argv, preload->variable, error))
        return 0;
    g_autofree char *pid = g_strdup_printf("%d", child.pid);
    if (mp_recording_options_name_output())
        g_setenv(MP_REPLACING_VARIABLE, pid, TRUE);
    char message[MP_MESSAGE_BYTES];
    struct mp_session *session = mp_session_start(preload->shim_path, argv[0], child.pid, message);
    if (!session) {
        mp_fail(error, "%s", message);
        return mp_child_reap(&child);
    }
    int exec_error = mp_child_release(&child, session);
    mp_child_wait(&child);
    mp_session_sync(session);
    /* Our end kills all the rest, the collector too. */
    if (getpid() == 1)
        mp_session_stop(session, message);
    int status = mp_child_reap(&child);

    g_autofree char *path = g_strdup(mp_session_output(session));
    if (mp_session_failure(session))
        mp_notice("recording stopped early: %s", mp_session_failure(session));
    mp_session_leave(session);
    if (exec_error) {
        unlink(path);
        return W_EXITCODE(report_not_runnable(argv[0], exec_error), 0);
    }
    *still_recording = mp_summary_line_print(path, mp_recording_options_are_quiet());
    return status;
}

static enum mp_status run_program(const struct mp_invocation *call, GError **error)
{
    int cause = why_not_runnable(call->operands[0]);
    if (cause)
        exit(report_not_runnable(call->operands[0], cause));
    if (mp_sandbox()->against_joining) {
        mp_fail(error, "%s%s", mp_sandbox()->against_joining,
                mp_sandbox()->against_recording ? "" : " here; LD_PRELOAD alone can record this program");
        return MP_STATUS_ERROR;
    }
    g_autoptr(mp_preload) preload = mp_preload_new(allocator, error);
    if (!preload)
        return MP_STATUS_ERROR;
    mp_recording_options_export();
    bool still_recording = false;
    int status = record(call->operands, preload, &still_recording, error);
    if (!still_recording)
        mp_preload_remove_link(preload);
    if (*error)
        return MP_STATUS_ERROR;
    mp_exit_like(status);
}

const struct mp_command mp_command_run = {
    .name = "run",
    .operands = "[--] PROGRAM [ARGUMENT...]",
    .summary = "Run a program and record it, with all the processes it starts",
    .description = "The program keeps its streams and signals, and this command ends as the program did. "
                   "A capture that -o names is replaced.",
    .example = "memprof run -o app.db --allocator jemalloc -- ./app --level 3",
    .options = options,
    .traits = MP_TAKES_PROGRAM | MP_RECORDS,
    .min_operands = 1,
    .max_operands = G_MAXUINT,
    .run = run_program,
};
