/* stop, pause, resume and mark: requests to the collector of a running capture. */
#include <string.h>

#include "query/cli/command.h"
#include "wire/session.h"

static enum mp_status send_request(const char *path, enum mp_request_kind kind, const char *text,
                                   GError **error)
{
    struct mp_capture *capture = mp_capture_open(path, error);
    struct mp_session *session = capture ? mp_capture_session(capture, error) : NULL;
    if (session && !mp_session_ask(session, &(struct mp_request_body){.kind = kind}, text, NULL))
        mp_fail(error, "%s: the recording has ended, or its collector is stopped", path);
    mp_capture_close(capture);
    return MP_STATUS_OK;
}

static enum mp_status run_pause(const struct mp_invocation *call, GError **error)
{
    return send_request(call->operands[0], MP_REQUEST_PAUSE, NULL, error);
}

static enum mp_status run_resume(const struct mp_invocation *call, GError **error)
{
    return send_request(call->operands[0], MP_REQUEST_RESUME, NULL, error);
}

static enum mp_status run_mark(const struct mp_invocation *call, GError **error)
{
    g_autofree char *text = call->operands[1] ? g_strjoinv(" ", call->operands + 1) : g_strdup("mark");
    if (strlen(text) < MP_MESSAGE_BYTES)
        return send_request(call->operands[0], MP_REQUEST_MARK, text, error);
    mp_fail(error, "a mark holds at most %d bytes of text", MP_MESSAGE_BYTES - 1);
    return MP_STATUS_ERROR;
}

static enum mp_status run_stop(const struct mp_invocation *call, GError **error)
{
    struct mp_capture *capture = mp_capture_open(call->operands[0], error);
    /* An open capture would keep the collector from making it a single file. */
    struct mp_session *session = capture ? mp_capture_take_session(capture, error) : NULL;
    mp_capture_close(capture);
    char trouble[MP_REQUEST_TEXT_BYTES] = "";
    if (session && !mp_session_stop(session, trouble))
        mp_fail(error, "%s: %s", call->operands[0],
                mp_session_failure(session) ? mp_session_failure(session) : "its collector is stopped");
    if (*trouble)
        mp_notice("%s", trouble);
    g_clear_pointer(&session, mp_session_leave);
    return MP_STATUS_OK;
}

const struct mp_command mp_command_stop = {
    .name = "stop",
    .operands = "FILE",
    .summary = "End a recording, and let the program run on",
    .description = "It returns when the capture is finished. A last snapshot tells what is lost.",
    .example = "memprof stop server.db && memprof leaks server.db",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_stop,
};

const struct mp_command mp_command_pause = {
    .name = "pause",
    .operands = "FILE",
    .summary = "Stop recording a running program's allocations",
    .description = "Frees are still followed, so a pause creates no false leaks.",
    .example = "memprof pause server.db",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_pause,
};

const struct mp_command mp_command_resume = {
    .name = "resume",
    .operands = "FILE",
    .summary = "Record again, after pause or --paused",
    .example = "memprof run --paused -o server.db -- ./server &\nmemprof resume server.db",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_resume,
};

const struct mp_command mp_command_mark = {
    .name = "mark",
    .operands = "FILE [TEXT...]",
    .summary = "Name this moment of a running program, for --from and --to",
    .example = "memprof mark server.db before && ./load-test && memprof mark server.db after\n"
               "memprof leaks server.db --from before --to after",
    .min_operands = 1,
    .max_operands = G_MAXUINT,
    .run = run_mark,
};
