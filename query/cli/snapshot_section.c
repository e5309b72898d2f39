#include "query/cli/snapshot_section.h"

#include "query/cli/missing_symbols.h"

enum { TABLE_PROCESSES = 3 };

void mp_notice_snapshot_notes(const mp_snapshot_choice *choice)
{
    for (guint i = 0; i < choice->notes->len; i++)
        mp_notice("%s", (const char *)choice->notes->pdata[i]);
}

/* `earlier` is NULL unless snapshots are compared. */
static char *introduce(const struct mp_snapshot_info *earlier, const char *snapshots)
{
    if (!earlier)
        return g_strconcat("In ", snapshots, NULL);
    return g_strdup_printf("Gained from snapshot '%s' at %s to %s", earlier->name,
                           mp_duration(earlier->time_ns).text, snapshots);
}

void mp_say_snapshots(const struct mp_invocation *call, const mp_snapshot_choice *choice)
{
    mp_notice_snapshot_notes(choice);
    g_autofree char *snapshots = mp_snapshot_choice_describe(choice);
    if (!snapshots)
        return;
    const struct mp_snapshot_info *earlier = NULL;
    for (guint i = 0; i < choice->pairs->len && !earlier; i++)
        earlier = mp_snapshot_pair_at(choice, i)->before;
    g_autofree char *text = introduce(earlier, snapshots);
    if (call->format == MP_FORMAT_TABLE)
        mp_say(MP_STYLE_HEADING, "%s", text);
    else
        mp_notice("%c%s", g_ascii_tolower(text[0]), text + 1);
}

void mp_say_snapshot_pair(const struct mp_snapshot_pair *pair)
{
    g_autofree char *snapshot = mp_snapshot_describe(pair->now);
    g_autofree char *text = introduce(pair->before, snapshot);
    mp_say(MP_STYLE_HEADING, "%s", text);
}

guint mp_shown_processes(const struct mp_invocation *call, guint count)
{
    bool shows_all = call->format != MP_FORMAT_TABLE || call->limit == INT64_MAX || call->criteria.processes;
    return shows_all ? count : MIN(count, TABLE_PROCESSES);
}

void mp_say_omitted_processes(const struct mp_invocation *call, guint count)
{
    guint omitted = count - mp_shown_processes(call, count);
    if (omitted == 0)
        return;
    putchar('\n');
    mp_say(MP_STYLE_FAINT, "and %u more process%s (--process chooses one, and -n 0 prints all)", omitted,
           omitted == 1 ? "" : "es");
}

char *mp_describe_amount(struct mp_amount amount)
{
    return g_strdup_printf("%s in %s block%s", mp_bytes(amount.bytes).text, mp_count(amount.count).text,
                           mp_plural(amount.count));
}

char *mp_describe_blocks(const struct mp_invocation *call, const char *type, int64_t stack_id, GError **error)
{
    GString *text = g_string_new(NULL);
    if (type)
        mp_append_function(text, type, call->stack_style);
    const struct mp_stack_frame *frame =
        stack_id ? mp_telling_frame(mp_stacks_frames(call->scope->stacks, stack_id, error)) : NULL;
    if (frame) {
        g_string_append(text, type ? ", from " : "from ");
        mp_append_frame(text, frame, call->stack_style == MP_STACK_FULL ? MP_STACK_FULL : MP_STACK_ONE_LINE);
        mp_missing_symbols_note(call->scope, frame, error);
    }
    return g_string_free(text, FALSE);
}
