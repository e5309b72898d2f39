#include "preload/recording/note.h"

#include <errno.h>
#include <string.h>

#include "preload/session/startup.h"

/* A long text reaches pages that the collector may be giving back. Returns how much of it is safe to write.
 */
static size_t announce_long_text(struct mp_ring *ring, size_t text_bytes)
{
    int saved_errno = errno;
    struct mp_wait wait = {.patience = MP_WHILE_WORKING};
    ring->has_long_texts = 1;
    while (ring->trimming == MP_TRIMMING_UNDER_WAY && text_bytes > MP_SHORT_TEXT_BYTES)
        if (!mp_wait_on(&wait, mp_control, &ring->trimming, MP_TRIMMING_UNDER_WAY))
            text_bytes = MP_SHORT_TEXT_BYTES;
    errno = saved_errno;
    return text_bytes;
}

void mp_note_write(struct mp_thread_state *thread, enum mp_note_kind kind,
                   const uint64_t values[MP_NOTE_VALUES], const char *text, size_t text_bytes)
{
    if (MP_UNLIKELY(text_bytes > MP_SHORT_TEXT_BYTES))
        text_bytes = announce_long_text(thread->ring, text_bytes);
    struct mp_note_record *note = (struct mp_note_record *)thread->cursor;
    note->head = mp_order_stamp(thread) | MP_RECORD_NOTE;
    note->kind = kind;
    note->text_bytes = (uint32_t)text_bytes;
    memcpy(note->values, values, sizeof note->values);
    if (text_bytes)
        memcpy(note->text, text, text_bytes);
    mp_thread_publish(thread, thread->cursor + mp_note_words(text_bytes));
    mp_order_published(thread);
}

static void write_alone(enum mp_purpose purpose, enum mp_note_kind kind,
                        const uint64_t values[MP_NOTE_VALUES], const char *text, size_t text_bytes)
{
    struct mp_thread_state *thread = mp_thread_enter(purpose);
    if (!thread)
        return;
    mp_note_write(thread, kind, values, text, text_bytes);
    mp_thread_leave(thread);
}

void mp_note(enum mp_purpose purpose, enum mp_note_kind kind, const uint64_t values[MP_NOTE_VALUES],
             const char *text, size_t length)
{
    if (length)
        length = mp_checked_length(&text, length, MP_MAX_TEXT_BYTES);
    write_alone(purpose, kind, values, text, length);
}

void mp_note_fact(enum mp_note_kind kind, uint64_t value, const char *text)
{
    bool was_internal = mp_is_internal;
    mp_is_internal = false;
    mp_note(MP_TO_NAME, kind, MP_VALUES(value), text, strlen(text));
    mp_is_internal = was_internal;
}

void mp_note_problem(enum mp_shim_problem problem, const char *detail)
{
    write_alone(MP_TO_RELEASE, MP_NOTE_PROBLEM, MP_VALUES(problem), detail, strlen(detail));
}

size_t mp_checked_length(const char **text, size_t length, size_t limit)
{
    if (!*text) {
        mp_note_problem(MP_PROBLEM_NULL_NAME, "a name or text was NULL, and is recorded as (null)");
        *text = "(null)";
        return strlen(*text);
    }
    length = strnlen(*text, length <= limit ? length : limit + 1);
    if (length <= limit)
        return length;
    mp_note_problem(MP_PROBLEM_LONG_TEXT, "a name was cut to 512 bytes, or a text to 8192");
    /* Cut between characters. */
    while (limit > 0 && ((*text)[limit] & 0xc0) == 0x80)
        limit--;
    return limit;
}

uint32_t mp_name_id_of_bytes(const void *bytes, size_t length)
{
    mp_startup();
    if (!mp_control)
        return 0;
    uint32_t id = mp_names_intern(&mp_control->names, bytes, (uint16_t)length);
    if (!id)
        mp_note_problem(MP_PROBLEM_LIMIT,
                        "more than 60000 names of zones, pools and plots; the rest are unnamed");
    return id;
}

uint32_t mp_name_id(const char *name)
{
    size_t length = mp_checked_length(&name, SIZE_MAX, MP_MAX_NAME_BYTES);
    return mp_name_id_of_bytes(name, length);
}
