#include "core/collector/session/request.h"

#include <string.h>

struct mp_request *mp_request_new(const struct mp_mailbox_request *message, uint32_t process, pid_t pid,
                                  mp_answer_delivery *deliver, void *channel)
{
    struct mp_request request = {message->body,
                                 g_strndup(message->text, strnlen(message->text, sizeof message->text)), pid,
                                 deliver, channel};
    request.body.process = process;
    return g_memdup2(&request, sizeof request);
}

static void answer(struct mp_request *request, bool granted, const void *text, size_t text_bytes)
{
    request->body.refused = !granted;
    request->deliver(request->channel, &request->body, text, text_bytes);
    g_free(request->text);
    g_free(request);
}

void mp_request_answer(struct mp_request *request, bool granted, const char *text)
{
    g_autofree char *cut = g_strndup(text ? text : "", text ? strnlen(text, MP_REQUEST_TEXT_BYTES - 1) : 0);
    answer(request, granted, cut, strlen(cut) + 1);
}

void mp_request_answer_bytes(struct mp_request *request, const void *bytes, size_t size_bytes)
{
    answer(request, true, bytes, size_bytes);
}

void mp_request_answer_rows(struct mp_request *request, GArray *rows)
{
    size_t row_bytes = g_array_get_element_size(rows);
    size_t first = MIN(request->body.read.first, rows->len);
    size_t count = MIN(rows->len - first, MP_REQUEST_TEXT_BYTES / row_bytes);
    request->body.read.total = rows->len;
    answer(request, true, count ? rows->data + first * row_bytes : "", count * row_bytes);
    g_array_unref(rows);
}
