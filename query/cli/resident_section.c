#include "query/cli/resident_section.h"

#include "query/analysis/capture_facts.h"
enum { NOTABLE_SHARE = 50 };

bool mp_say_blind_spot(const struct mp_invocation *call, GError **error)
{
    g_autofree char *uncounted = mp_describe_uncounted(call->scope, error);
    g_autofree char *unseen = uncounted ? NULL : mp_describe_unseen(call->scope, error);
    if (call->format != MP_FORMAT_TABLE && uncounted)
        mp_notice("%s", uncounted);
    else if (uncounted)
        mp_say(MP_STYLE_BAD, "%s (memprof rss)", uncounted);
    else if (call->format == MP_FORMAT_TABLE && unseen)
        mp_say(MP_STYLE_BAD, "Not all was seen: %s", unseen);
    return uncounted || unseen;
}

void mp_say_resident(const struct mp_resident_process *process, const GArray *processes)
{
    const struct mp_resident_point *highest = mp_resident_point(process, process->highest);
    g_autofree char *whose = processes->len > 1 ? g_strdup_printf(", in pid %" G_GINT64_FORMAT ": %.60s",
                                                                  process->pid, process->command)
                                                : g_strdup("");
    mp_say(MP_STYLE_HEADING, "%s resident (RSS) at %s%s", mp_bytes(highest->rss_bytes).text,
           mp_duration(highest->time_ns).text, whose);
}

static int largest_first(const void *left, const void *right)
{
    return MP_COMPARE(**(const int64_t *const *)right, **(const int64_t *const *)left);
}

static void say_parts(const struct mp_resident_point *point, bool lacks_blocks)
{
    const int64_t *parts[MP_RESIDENT_PARTS];
    for (int part = 0; part < MP_RESIDENT_PARTS; part++)
        parts[part] = &point->part_bytes[part];
    qsort((void *)parts, MP_RESIDENT_PARTS, sizeof *parts, largest_first);
    g_autoptr(GString) line = g_string_new(NULL);
    for (int i = 0; i < MP_RESIDENT_PARTS; i++) {
        ptrdiff_t part = parts[i] - point->part_bytes;
        if (part == MP_RESIDENT_HEAP || *parts[i] > point->rss_bytes / NOTABLE_SHARE)
            g_string_append_printf(line, "%s%s%s %s", line->len ? ", " : "",
                                   mp_resident_part_names[part].name,
                                   part == MP_RESIDENT_SLACK && lacks_blocks ? " and unrecorded blocks" : "",
                                   mp_bytes(*parts[i]).text);
    }
    mp_say(MP_STYLE_PLAIN, "%s", line->str);
}

void mp_print_resident_briefly(const mp_scope *scope, GError **error)
{
    g_autoptr(GArray) processes = mp_resident_read(scope, error);
    const struct mp_resident_process *process = mp_resident_unexplained(scope, processes, error);
    if (!process)
        return;
    const struct mp_resident_point *highest = mp_resident_point(process, process->highest);
    putchar('\n');
    mp_say_resident(process, processes);
    if (highest->is_split)
        say_parts(highest, mp_capture_lacks_blocks(scope->db, error));
    if (process->peak_rss_bytes - highest->rss_bytes > highest->rss_bytes / 4)
        mp_say(MP_STYLE_PLAIN, "Between two measurements it reached %s",
               mp_bytes(process->peak_rss_bytes).text);
}
