/* Writing the rarer events. */
#ifndef MP_PRELOAD_RECORDING_NOTE_H
#define MP_PRELOAD_RECORDING_NOTE_H

#include "preload/recording/thread.h"

#define MP_VALUES(...) ((const uint64_t[MP_NOTE_VALUES]){__VA_ARGS__})

/* Into a ring that has been entered. `text_bytes` is at most MP_MAX_TEXT_BYTES. */
void mp_note_write(struct mp_thread_state *thread, enum mp_note_kind kind,
                   const uint64_t values[MP_NOTE_VALUES], const char *text, size_t text_bytes);

/* Enters, writes and leaves. `length` may be MEMPROF_WHOLE. Null or over-long text is noted as a problem. */
void mp_note(enum mp_purpose purpose, enum mp_note_kind kind, const uint64_t values[MP_NOTE_VALUES],
             const char *text, size_t length);

/* For what outlasts a pause. It is written even then, and in an internal section that is not the unwinder's.
 */
void mp_note_fact(enum mp_note_kind kind, uint64_t value, const char *text);

void mp_note_problem(enum mp_shim_problem problem, const char *detail);

/* The text's real length, cut to `limit`. Replaces a null text. Either fault is noted as a problem. */
size_t mp_checked_length(const char **text, size_t length, size_t limit);

/* The id of a name, checked likewise. 0 if nothing is being recorded or there are too many names. */
uint32_t mp_name_id(const char *name);
uint32_t mp_name_id_of_bytes(const void *bytes, size_t length);

/* 0 for what the program has kept from an earlier recording. */
MP_INLINE uint32_t mp_id_from_program(uint32_t kept)
{
    return kept - mp_id_base < MP_NAME_IDS ? kept - mp_id_base : 0;
}

#endif
