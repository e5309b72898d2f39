/* The syntax of Chrome's trace event format. An event is written between a begin and an end. */
#ifndef MP_EXPORT_TRACE_WRITER_H
#define MP_EXPORT_TRACE_WRITER_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct mp_trace {
    FILE *out;
    GString *pending;
    bool has_events, has_arguments;
};

struct mp_track {
    int64_t pid, tid;
};

void mp_trace_open(struct mp_trace *trace, FILE *out);

/* `notices` holds strings. */
void mp_trace_close(struct mp_trace *trace, const GPtrArray *notices);

/* Any bytes as a JSON string, the form in which names are passed below. Free it with g_free. */
char *mp_trace_quote(const char *text, gssize length);

/*
 * `category` is a plain word. Readers add start and duration as doubles, and drop a slice that then seems to
 * overlap another. So one that may end just where another starts or ends is cut short by `inset` hundredths
 * of a nanosecond, more for each level of nesting.
 */
void mp_trace_begin_slice(struct mp_trace *trace, struct mp_track track, const char *category,
                          const char *quoted_name, int64_t start_ns, int64_t duration_ns, uint64_t inset);
void mp_trace_begin_instant(struct mp_trace *trace, struct mp_track track, const char *category,
                            const char *quoted_name, int64_t time_ns); /* tid 0 spans all tracks */
void mp_trace_begin_counter(struct mp_trace *trace, int64_t pid, const char *quoted_name, int64_t time_ns);

void mp_trace_integer(struct mp_trace *trace, const char *key, int64_t value);
void mp_trace_json(struct mp_trace *trace, const char *key, const char *json);
void mp_trace_end(struct mp_trace *trace);

/* Names a thread, or with tid 0 a process. `name` is not quoted. */
void mp_trace_name(struct mp_trace *trace, struct mp_track track, const char *name);

#endif
