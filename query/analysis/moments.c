/* Most blocks come and go between two moments. Asking for each moment's new ones skips their chunks. */
#include "query/analysis/moments.h"

#include "query/analysis/block_cursor.h"
#include "query/analysis/capture_facts.h"
#include "query/analysis/processes.h"
#include "query/analysis/totals.h"

enum { DETAILS = MP_MOMENTS / MP_MOMENTS_PER_DETAIL };

struct account_changes {
    struct mp_stack_total total; /* without amounts */
    int64_t bytes[DETAILS + 1];  /* from one detailed moment to the next, and after the last */
};

struct search {
    const mp_scope *scope;
    mp_moments *moments; /* until the end, its bytes are changes too */
    mp_block_cursor *blocks;
    GArray *numbers; /* by account id: where it is in moments->accounts, from 1 */
    GError **error;
};

static void space_evenly(mp_moments *moments, const mp_scope *scope, GError **error)
{
    struct mp_capture_facts facts = mp_capture_facts_read(scope->db, error);
    g_autoptr(GArray) processes = mp_processes_read(scope->db, scope->process_ids, error);
    int64_t end_ns = 0;
    for (guint i = 0; i < processes->len; i++)
        end_ns = MAX(end_ns, g_array_index(processes, struct mp_process_info, i).end_ns);
    end_ns = MIN(end_ns, facts.duration_ns);
    int64_t from_ns = MAX(scope->from_ns, facts.dropped_before_ns);
    int64_t last_ns = MAX(MIN(end_ns, scope->to_ns - 1), from_ns);
    moments->step_ns = MAX((last_ns - from_ns) / (MP_MOMENTS - 1), 1);
    moments->first_ns = last_ns - moments->step_ns * (MP_MOMENTS - 1);
}

int mp_moment_from(const mp_moments *moments, int64_t time_ns)
{
    if (time_ns <= moments->first_ns)
        return 0;
    uint64_t moment = ((uint64_t)time_ns - moments->first_ns - 1) / moments->step_ns + 1;
    return (int)MIN(moment, MP_MOMENTS);
}

int64_t mp_moment_ns(const mp_moments *moments, int moment)
{
    return moments->first_ns + moment * moments->step_ns;
}

/* The block is in that account from the moment `first` until before `end`. */
static inline void add_stay(struct search *search, uint64_t account_id, int first, int end)
{
    mp_moments *moments = search->moments;
    guint *number = &MP_SLOT(search->numbers, guint, (guint)account_id);
    if (G_UNLIKELY(*number == 0)) {
        const struct mp_stored_account *account = &search->blocks->accounts[account_id];
        struct account_changes added = {
            .total = {.pool_id = account->pool_id,
                      .stack_id = account->stack_id,
                      .callers_id =
                          mp_stacks_of_account(search->scope->stacks, (int64_t)account_id, search->error)
                              .callers_id,
                      .tracked = account->tracked}};
        *number = g_array_append_val(moments->accounts, added)->len;
    }
    struct account_changes *changes = &g_array_index(moments->accounts, struct account_changes, *number - 1);
    int64_t bytes = mp_block_amount(search->blocks).bytes;
    mp_add(&moments->bytes[first], bytes);
    mp_add(&moments->bytes[end], -bytes);
    mp_add(&changes->bytes[first / MP_MOMENTS_PER_DETAIL], bytes);
    mp_add(&changes->bytes[end / MP_MOMENTS_PER_DETAIL], -bytes);
}

/* Adds a block that is first held at that moment, and follows it through its later moves and handovers. */
static void add_block(struct search *search, int first)
{
    mp_block_cursor *blocks = search->blocks;
    uint64_t account_id = mp_block_get(blocks, MP_ALLOCATION_ACCOUNT_ID);
    int end = mp_moment_from(search->moments, mp_block_get(blocks, MP_ALLOCATION_END_NS));
    bool is_chosen = blocks->chosen;
    const struct mp_transfer *last, *transfer = mp_block_transfers(blocks, &last);
    while (transfer != last && mp_moment_from(search->moments, (int64_t)transfer->time_ns) <= first)
        transfer++;
    uint64_t process_id = transfer != last ? mp_block_get(blocks, MP_ALLOCATION_PROCESS_ID) : 0;
    for (; transfer != last; transfer++) {
        int moment = mp_moment_from(search->moments, (int64_t)transfer->time_ns);
        if (is_chosen)
            add_stay(search, account_id, first, moment);
        first = moment;
        *(transfer->is_handover ? &process_id : &account_id) = transfer->to_id;
        is_chosen = mp_block_is_chosen_as(blocks, account_id, process_id);
    }
    if (is_chosen)
        add_stay(search, account_id, first, end);
}

mp_moments *mp_moments_find(const mp_scope *scope, GError **error)
{
    mp_moments *moments = g_new0(mp_moments, 1);
    moments->accounts = g_array_new(FALSE, FALSE, sizeof(struct account_changes));
    space_evenly(moments, scope, error);
    struct mp_filter filter = mp_filter_all();
    mp_filter_narrow(&filter, MP_ALLOCATION_END_NS, MAX(moments->first_ns, 0) + 1, MP_NEVER_NS);
    g_autoptr(mp_block_cursor) blocks = mp_block_cursor_begin(scope, &filter, error);
    g_autoptr(GArray) numbers = g_array_new(FALSE, TRUE, sizeof(guint));
    struct search search = {scope, moments, blocks, numbers, error};
    int64_t unread_ns = 0;
    for (int moment = mp_moment_from(moments, 0); moment < MP_MOMENTS; moment++) {
        int64_t now_ns = mp_moment_ns(moments, moment);
        filter = mp_filter_all();
        mp_filter_live_at(&filter, now_ns);
        mp_filter_narrow(&filter, MP_ALLOCATION_ALLOC_NS, unread_ns, now_ns);
        unread_ns = now_ns;
        mp_add(&unread_ns, 1);
        for (mp_block_cursor_restart(blocks, &filter); mp_block_cursor_next_any(blocks);) {
            if (!blocks->account->tracked || scope->pool_ids)
                add_block(&search, moment);
        }
    }
    for (int moment = 1; moment < MP_MOMENTS; moment++)
        mp_add(&moments->bytes[moment], moments->bytes[moment - 1]);
    return moments;
}

void mp_moments_free(mp_moments *moments)
{
    g_array_unref(moments->accounts);
    g_free(moments);
}

GArray *mp_moment_details(const mp_moments *moments, int moment)
{
    if ((moment + 1) % MP_MOMENTS_PER_DETAIL != 0)
        return NULL;
    GArray *totals = g_array_new(FALSE, FALSE, sizeof(struct mp_stack_total));
    for (guint i = 0; i < moments->accounts->len; i++) {
        const struct account_changes *changes = &g_array_index(moments->accounts, struct account_changes, i);
        struct mp_stack_total total = changes->total;
        for (int detail = 0; detail <= moment / MP_MOMENTS_PER_DETAIL; detail++)
            mp_add(&total.bytes, changes->bytes[detail]);
        total.value = total.bytes;
        if (total.value > 0)
            g_array_append_val(totals, total);
    }
    return totals;
}
