#include "query/cli/leak_section.h"

#include "query/analysis/capture_facts.h"
#include "query/cli/site_list.h"
#include "query/cli/snapshot_section.h"

void mp_leak_section_list(const struct mp_invocation *call, const mp_leaks *leaks, unsigned kinds,
                          GError **error)
{
    int64_t count = 0;
    mp_site_callers *callers[MP_LEAK_ROW_KINDS] = {0};
    mp_site_list *list = mp_site_list_begin_with_callers(call, MP_COLUMNS("kind", "bytes", "blocks"), error);
    for (guint i = 0; i < leaks->rows->len; i++) {
        const struct mp_leak *leak = &g_array_index(leaks->rows, struct mp_leak, i);
        if (leak->suppressed || !(kinds & 1U << leak->kind) || count++ >= call->limit)
            continue;
        if (!callers[leak->kind])
            callers[leak->kind] = mp_site_callers_new(leaks->by_callers[leak->kind]);
        mp_rows_text(list->rows, mp_leak_row_kind_name(leak->kind));
        mp_rows_integer(list->rows, leak->bytes);
        mp_rows_integer(list->rows, leak->blocks);
        mp_site_list_add_via(list, leak->pool_id, leak->stack_id, callers[leak->kind]);
    }
    mp_site_list_end(list);
    mp_say_omitted(call, count, "site");
    for (int kind = 0; kind < MP_LEAK_ROW_KINDS; kind++)
        g_clear_pointer(&callers[kind], mp_site_callers_free);
}

void mp_leak_section_say_source(const struct mp_invocation *call, const mp_leaks *leaks)
{
    mp_say_snapshots(call, leaks->snapshots);
    g_autofree char *amount = mp_describe_amount(leaks->of_ended);
    if (leaks->of_ended.count > 0 && call->format == MP_FORMAT_TABLE)
        mp_say(MP_STYLE_HEADING, "And in processes that have ended, which left %s", amount);
    else if (leaks->of_ended.count > 0)
        mp_notice("and in processes that have ended, which left %s", amount);
}

void mp_leak_section_say_lost(const mp_scope *scope, const mp_leaks *leaks, bool has_blind_spot,
                              GError **error)
{
    struct mp_leak_sum lost = leaks->kinds[MP_LEAK_LOST], indirect = leaks->kinds[MP_LEAK_INDIRECT];
    g_autofree char *directly = mp_leak_sum_describe(lost), *indirectly = mp_leak_sum_describe(indirect);
    if (lost.blocks > 0)
        mp_say(MP_STYLE_BAD, "Lost: %s", directly);
    if (indirect.blocks > 0)
        mp_say(MP_STYLE_BAD, "Held only by lost blocks: %s", indirectly);
    if (lost.blocks > 0 || indirect.blocks > 0)
        return;
    struct mp_capture_facts facts = mp_capture_facts_read(scope->db, error);
    bool saw_all = !has_blind_spot && facts.sample_bytes == 0 && facts.paused_ns == 0;
    if (leaks->kinds[MP_LEAK_UNKNOWN].blocks == 0)
        mp_say(saw_all ? MP_STYLE_GOOD : MP_STYLE_PLAIN, "%s is lost%s.",
               saw_all ? "Nothing" : "Of the blocks that were seen, none",
               leaks->suppressed.blocks > 0 ? " but what is suppressed" : "");
    else if (leaks->kinds[MP_LEAK_REACHABLE].blocks > 0)
        mp_say(MP_STYLE_PLAIN, "No block is known to be lost.");
}

void mp_leak_section_say_unknown(const mp_scope *scope, const mp_leaks *leaks, GError **error)
{
    if (leaks->kinds[MP_LEAK_UNKNOWN].blocks == 0)
        return;
    g_autofree char *amount = mp_leak_sum_describe(leaks->kinds[MP_LEAK_UNKNOWN]);
    g_autofree char *reason = mp_leaks_unknown_reason(scope, error);
    mp_say(MP_STYLE_HEADING, "Not freed, of unknown kind: %s", amount);
    mp_say(MP_STYLE_PLAIN, "They could not be judged: %s",
           reason ? reason : "they come from the program's own allocator");
    g_autofree char *advice = mp_snapshot_advice(scope, error);
    if (reason && mp_capture_is_running(scope->capture) && leaks->snapshots->pairs->len == 0)
        mp_say(MP_STYLE_PLAIN, "A snapshot would: %s", advice);
}

void mp_leak_section_say_younger(const mp_leaks *leaks)
{
    g_autofree char *amount = mp_describe_amount(leaks->younger);
    if (leaks->younger.count > 0)
        mp_say(MP_STYLE_PLAIN, "Allocated since, and not judged: %s", amount);
}

void mp_notice_unscanned(const mp_scope *scope, GError **error)
{
    g_autofree char *reason = mp_leaks_unknown_reason(scope, error);
    if (reason)
        mp_notice("blocks of unknown kind may be lost too: %s", reason);
}

void mp_leak_section_say_suppressed(const struct mp_invocation *call, const mp_leaks *leaks, GError **error)
{
    g_autofree char *suppressed = mp_leaks_describe_suppressed(leaks);
    g_autofree char *undecided = mp_leaks_describe_undecided(call->scope, leaks, error);
    if (suppressed && call->format == MP_FORMAT_TABLE)
        mp_say(MP_STYLE_PLAIN, "%s", suppressed);
    else if (leaks->built_in_blocks > 0)
        mp_notice("%s", suppressed);
    if (undecided)
        mp_notice("%s", undecided);
}
