#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "core/units/parse.h"
#include "query/cli/command.h"
#include "query/cli/install.h"
#include "query/cli/recording_options.h"
#include "query/cli/summary_line.h"
#include "wire/attach.h"
#include "wire/session.h"

static char *typed_duration;

static const GOptionEntry options[] = {
    {"for", 0, 0, G_OPTION_ARG_FILENAME, &typed_duration, "Detach after this long", "TIME"},
    {0},
};

/* As /proc has it: a thread's id stands for its process. 0 on failure. */
static pid_t find_process(const char *text, GError **error)
{
    gint64 number;
    if (!g_ascii_string_to_signed(text, 10, 1, G_MAXINT, &number, NULL))
        return mp_fail(error, "'%s' is no pid; find it with pidof or pgrep", text);
    g_autofree char *path = g_strdup_printf("/proc/%d/status", (int)number);
    g_autofree char *status = NULL;
    const char *line = g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nTgid:") : NULL;
    return line ? (pid_t)g_ascii_strtoll(line + strlen("\nTgid:"), NULL, 10)
                : mp_fail(error, "cannot attach to process %s: there is no such process", text);
}

static char *find_program(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    char *program = g_file_read_link(link, NULL);
    if (program && g_str_has_suffix(program, " (deleted)"))
        *strrchr(program, ' ') = '\0';
    return program ? program : g_strdup("unknown");
}

/* Those of all its threads, each followed by a space. */
static char *list_children(pid_t pid)
{
    GString *children = g_string_new(NULL);
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);
    for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
        g_autofree char *path = g_build_filename(folder, tid, "children", NULL), *pids = NULL;
        if (g_file_get_contents(path, &pids, NULL, NULL))
            g_string_append(children, pids);
    }
    return g_string_free(children, FALSE);
}

/* The master of a server allocates next to nothing, which would look like a clean result. */
static void notice_children(const char *children)
{
    enum { LISTED = 8 };
    g_auto(GStrv) pids = g_strsplit(children, " ", -1);
    guint count = MAX(g_strv_length(pids), 1) - 1;
    g_autoptr(GString) list = g_string_new(NULL);
    for (guint i = 0; i < MIN(count, LISTED); i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", pids[i]);
    if (count > 0)
        mp_notice("the children that it had already are not recorded; attach to each of %s%s", list->str,
                  count > LISTED ? " and more" : "");
}

static void do_nothing(int number G_GNUC_UNUSED)
{
}

/* They wait until the attach is complete, and then end the wait for its end. Returns the earlier mask. */
static sigset_t hold_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t held, earlier;
    sigemptyset(&held);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        /* A second one ends this command, and the collector still detaches. */
        if (numbers[i] != SIGHUP || signal(SIGHUP, SIG_IGN) != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESETHAND},
                      NULL);
        sigaddset(&held, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &held, &earlier);
    return earlier;
}

static void record(struct mp_session *session, pid_t pid, int64_t duration_ns, const sigset_t *mask,
                   GError **error)
{
    g_autofree char *children = list_children(pid);
    char text[MP_REQUEST_TEXT_BYTES] = "the collector ended before the attach was complete";
    if (!mp_session_ask(session, &(struct mp_request_body){.kind = MP_REQUEST_ATTACH}, NULL, text)) {
        mp_fail(error, "%s", mp_session_failure(session) ? mp_session_failure(session) : text);
        mp_session_stop(session, text);
        unlink(mp_session_output(session));
        return;
    }
    if (!mp_recording_options_are_quiet()) {
        mp_notice("recording process %d into %s; Ctrl-C detaches", pid, mp_session_output(session));
        notice_children(children);
    }
    struct timespec duration = {duration_ns / 1000000000, duration_ns % 1000000000};
    ppoll(&(struct pollfd){.fd = mp_session_descriptor(session), .events = POLLIN}, 1,
          typed_duration ? &duration : NULL, mask);
    sigprocmask(SIG_SETMASK, mask, NULL);
    bool has_ended = mp_session_stop(session, text);
    if (*text)
        mp_notice("%s", text);
    mp_summary_line_print(mp_session_output(session), mp_recording_options_are_quiet());
    if (mp_session_failure(session))
        mp_fail(error, "recording stopped early: %s", mp_session_failure(session));
    else if (!has_ended)
        mp_fail(error, "the collector is stopped, and will detach when it runs again");
}

static enum mp_status run_attach(const struct mp_invocation *call, GError **error)
{
    int64_t duration_ns = 0;
    if (typed_duration && !mp_parse_duration(typed_duration, &duration_ns, error)) {
        g_prefix_error(error, "--for: ");
        return MP_STATUS_ERROR;
    }
    if (call->operands[1]) {
        mp_fail(error,
                "attach takes one process, but got %u: choose one, or attach to each with a file of its own",
                g_strv_length(call->operands));
        return MP_STATUS_ERROR;
    }
    pid_t pid = find_process(call->operands[0], error);
    g_autofree char *shim_path = pid ? mp_installed_file("lib/libmemprof.so", error) : NULL;
    if (!shim_path)
        return MP_STATUS_ERROR;
    g_autofree char *program = find_program(pid);
    g_autofree char *pid_text = g_strdup_printf("%d", pid);
    g_setenv(MP_ATTACH_VARIABLE, pid_text, TRUE);
    mp_recording_options_export();
    sigset_t mask = hold_signals();
    char message[MP_MESSAGE_BYTES];
    struct mp_session *session = mp_session_start(shim_path, program, pid, message);
    if (!session) {
        mp_fail(error, "%s", message);
        return MP_STATUS_ERROR;
    }
    record(session, pid, duration_ns, &mask, error);
    mp_session_leave(session);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_attach = {
    .name = "attach",
    .operands = "PID",
    .summary = "Record a process that is already running",
    .description = "It detaches on Ctrl-C, after --for, or on memprof stop. Blocks from before the attach "
                   "are not counted.",
    .example = "memprof attach $(pidof server) -o server.db --for 10m",
    .options = options,
    .traits = MP_RECORDS,
    .min_operands = 1,
    .max_operands = G_MAXUINT, /* pidof gives several, which deserves its own message */
    .run = run_attach,
};
