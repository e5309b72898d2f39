/* A recording that began in a running process. */
#ifndef MP_SESSION_ATTACHMENT_H
#define MP_SESSION_ATTACHMENT_H

#include "core/collector/session/listener.h"
#include "core/collector/session/recording.h"

/* Call it before the capture is made, so that a refusal leaves no file. NULL on failure. */
struct mp_attachment *mp_attachment_new(pid_t pid, const GPtrArray *named_functions, GError **error);

/* Answers an MP_REQUEST_ATTACH. A failure finishes the recording. */
void mp_attachment_begin(struct mp_attachment *attachment, struct mp_recording *recording,
                         struct mp_listener *listener, struct mp_request *request);

/* While that is under way. */
bool mp_attachment_is_beginning(const struct mp_attachment *attachment);

/* Detaches from the process and its forked children. Returns NULL, or what is left behind, for the caller to
 * free. */
char *mp_attachment_end(struct mp_attachment *attachment);

#endif
