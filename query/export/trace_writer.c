#include "query/export/trace_writer.h"

#include <string.h>

#include "query/text/digits.h"
#include "query/text/rows.h"

enum { FLUSH_BYTES = 1 << 16 };

/* The compiler knows the length of most. */
G_ALWAYS_INLINE static inline GString *append(GString *out, const char *text)
{
    return mp_append_bytes(out, text, strlen(text));
}

static inline void append_microseconds(GString *out, const char *prefix, int64_t ns)
{
    append(out, prefix);
    mp_append_digits(out, MAX(ns, 0) / 1000, 1);
    g_string_append_c(out, '.');
    mp_append_digits(out, MAX(ns, 0) % 1000, 3);
}

static void flush(struct mp_trace *trace)
{
    fwrite(trace->pending->str, 1, trace->pending->len, trace->out);
    g_string_truncate(trace->pending, 0);
}

void mp_trace_open(struct mp_trace *trace, FILE *out)
{
    *trace = (struct mp_trace){.out = out, .pending = g_string_new("{\"traceEvents\":[")};
}

void mp_trace_close(struct mp_trace *trace, const GPtrArray *notices)
{
    append(trace->pending, "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"notices\":[");
    for (guint i = 0; i < notices->len; i++) {
        append(trace->pending, i > 0 ? "," : "");
        mp_append_json_text(trace->pending, notices->pdata[i], strlen(notices->pdata[i]));
    }
    append(trace->pending, "]}}\n");
    flush(trace);
    g_string_free(trace->pending, TRUE);
}

char *mp_trace_quote(const char *text, gssize length)
{
    GString *quoted = g_string_new(NULL);
    mp_append_json_text(quoted, text, length < 0 ? strlen(text) : (size_t)length);
    return g_string_free(quoted, FALSE);
}

static void begin(struct mp_trace *trace, char phase, struct mp_track track, const char *category,
                  const char *quoted_name, int64_t time_ns)
{
    GString *out = trace->pending;
    append(out, trace->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    g_string_append_c(out, phase);
    append(out, "\",\"cat\":\"");
    append(out, category);
    append(out, "\",\"name\":");
    append(out, quoted_name);
    mp_append_integer(append(out, ",\"pid\":"), track.pid);
    mp_append_integer(append(out, ",\"tid\":"), track.tid);
    append_microseconds(out, ",\"ts\":", time_ns);
    trace->has_events = true;
    trace->has_arguments = false;
}

void mp_trace_begin_slice(struct mp_trace *trace, struct mp_track track, const char *category,
                          const char *quoted_name, int64_t start_ns, int64_t duration_ns, uint64_t inset)
{
    begin(trace, 'X', track, category, quoted_name, start_ns);
    bool is_cut = inset > 0 && duration_ns > 0;
    append_microseconds(trace->pending, ",\"dur\":", duration_ns - is_cut);
    if (is_cut)
        mp_append_digits(trace->pending, 100 - MIN(inset, 49), 2);
}

void mp_trace_begin_instant(struct mp_trace *trace, struct mp_track track, const char *category,
                            const char *quoted_name, int64_t time_ns)
{
    /* The format allows i too, but DevTools shows only I. */
    begin(trace, 'I', track, category, quoted_name, time_ns);
    append(trace->pending, track.tid ? ",\"s\":\"t\"" : ",\"s\":\"g\"");
}

void mp_trace_begin_counter(struct mp_trace *trace, int64_t pid, const char *quoted_name, int64_t time_ns)
{
    begin(trace, 'C', (struct mp_track){pid, pid}, "counter", quoted_name, time_ns);
}

static GString *begin_argument(struct mp_trace *trace, const char *key)
{
    append(trace->pending, trace->has_arguments ? ",\"" : ",\"args\":{\"");
    trace->has_arguments = true;
    return append(append(trace->pending, key), "\":");
}

void mp_trace_integer(struct mp_trace *trace, const char *key, int64_t value)
{
    mp_append_integer(begin_argument(trace, key), value);
}

void mp_trace_json(struct mp_trace *trace, const char *key, const char *json)
{
    append(begin_argument(trace, key), json);
}

void mp_trace_end(struct mp_trace *trace)
{
    append(trace->pending, trace->has_arguments ? "}}" : "}");
    if (trace->pending->len >= FLUSH_BYTES)
        flush(trace);
}

void mp_trace_name(struct mp_trace *trace, struct mp_track track, const char *name)
{
    g_autofree char *quoted = mp_trace_quote(name, -1);
    begin(trace, 'M', track, "__metadata", track.tid ? "\"thread_name\"" : "\"process_name\"", 0);
    mp_trace_json(trace, "name", quoted);
    mp_trace_end(trace);
}
