#include "core/collector/scan/accounts.h"

#include <string.h>

#include "wire/entry_points.h"

enum { NAMES_POLL_US = 200 };

void mp_scan_accounts_list(struct mp_scan_accounts *accounts, const struct mp_slot *blocks, size_t count)
{
    uint32_t *numbers = accounts->numbers = g_new0(uint32_t, accounts->limit);
    GArray *list = g_array_new(false, false, sizeof(struct mp_scan_account));
    for (size_t i = 0; i < count; i++) {
        uint32_t id = blocks[i].block.account_id;
        if (MP_UNLIKELY(!numbers[id])) {
            g_array_append_val(list, (struct mp_scan_account){.id = id});
            numbers[id] = list->len;
        }
    }
    accounts->count = list->len;
    accounts->list = (struct mp_scan_account *)g_array_free(list, false);
    for (uint32_t i = 0; i < accounts->count; i++)
        numbers[accounts->list[i].id] = i;
}

void mp_scan_accounts_destroy(struct mp_scan_accounts *accounts)
{
    for (uint32_t i = 0; i < accounts->count; i++)
        g_free(accounts->list[i].frames);
    g_free(accounts->list);
    g_free(accounts->numbers);
}

void mp_scan_accounts_wait_for_names(const struct mp_scan_accounts *accounts)
{
    for (uint32_t n = 0; n < accounts->count; n++)
        for (uint32_t i = 0; i < accounts->list[n].frame_count; i++)
            while (accounts->list[n].frames[i]->id > mp_resolver_named_count(accounts->resolver))
                g_usleep(NAMES_POLL_US);
}

const char *mp_scan_account_module(const struct mp_scan_account *account)
{
    const struct mp_module_file *module = account->frame_count ? account->frames[0]->module : NULL;
    return module && !module->is_generated ? module->path : NULL;
}

/* NULL if there is no such frame, or its names take too long. */
static const struct mp_code_address *named_frame(const struct mp_scan_accounts *accounts,
                                                 const struct mp_scan_account *account, uint32_t frame)
{
    if (frame >= account->frame_count)
        return NULL;
    while (account->frames[frame]->id > mp_resolver_named_count(accounts->resolver)) {
        if (g_get_monotonic_time() >= accounts->names_deadline_us)
            return NULL;
        g_usleep(NAMES_POLL_US);
    }
    return account->frames[frame];
}

/*
 * A program's own operator new calls malloc, as does any in a C program's plug-in. Only the usual sizes of an
 * empty array are worth a wait for its name.
 */
bool mp_scan_accounts_may_be_array(const struct mp_scan_accounts *accounts, const struct mp_block *block)
{
    const struct mp_scan_account *account = mp_scan_account(accounts, block->account_id);
    const char *symbol = mp_entry_point(account->entry).symbol;
    if (symbol && g_str_has_prefix(symbol, "_Zn"))
        return g_str_has_prefix(symbol, "_Zna");
    const struct mp_code_address *code =
        mp_block_size(block) <= 2 * sizeof(size_t) ? named_frame(accounts, account, 0) : NULL;
    return code && strstr(code->locations->source.function, "operator new");
}

/* Goes by the first function in the stack that is not an allocator's. */
bool mp_scan_accounts_is_sequence(const struct mp_scan_accounts *accounts, uint32_t id)
{
    const struct mp_code_address *code;
    for (uint32_t frame = 0; (code = named_frame(accounts, mp_scan_account(accounts, id), frame)); frame++) {
        for (uint32_t i = 0; i < code->location_count; i++) {
            const char *name = code->locations[i].source.function;
            if (g_regex_match_simple("^std::(__\\w+::)?_*(vector|deque|split_buffer)(_base)?<", name,
                                     G_REGEX_CASELESS, 0))
                return true;
            if (!g_regex_match_simple("^[^<(]*(alloc|operator.new)", name, 0, 0))
                return false;
        }
    }
    return false;
}
