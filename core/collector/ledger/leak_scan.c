#include "core/collector/ledger/leak_scan.h"

#include "core/collector/ledger/inheritance.h"
#include "core/collector/ledger/tracked.h"
#include "core/collector/ledger/verdict_table.h"

enum {
    NAMES_WAIT_US = 1000000, /* in all; only a few verdicts need names */
    FEW_BLOCKS = 4096,       /* are sorted sooner than a thread is started */
    DESCRIBED_AT_ONCE = 8192,
};

static const char *why_in_doubt(const struct mp_scans *scans, const struct mp_process *process)
{
    if (scans->has_lost_events)
        return "events were lost";
    if (process->identity.malloc_replaced && !process->used_malloc && !process->identity.forked)
        return "the program has its own malloc";
    if (process->has_own_blocks && process->linked_facts & MP_LINKED_IS_PARTIAL)
        return "some calls of the program's own allocator were not seen";
    return process->has_unseen_library ? "a library's calls of malloc were not seen" : NULL;
}

static const char *why_blocks_are_missing(const struct mp_scans *scans, const struct mp_process *process)
{
    if (scans->heap->levels->sample_bytes)
        return "allocations were sampled";
    if (process->identity.attached)
        return "blocks from before the attach may point to them";
    /* A program that began after the last pause has missed nothing. */
    if (scans->paused_until_ns > (process->identity.forked ? 0 : process->start_ns))
        return "recording was paused";
    return process->inheritance->is_partial ? "it was forked without running fork handlers" : NULL;
}

static GArray *list_resizing(const struct mp_process *process)
{
    GArray *resizing = g_array_new(false, false, sizeof(struct mp_resizing_thread));
    MP_THREADS_EACH (process, thread) {
        const struct mp_slot *old = &thread->resizing;
        uint64_t end = old->block.account_id ? old->key + mp_block_size(&old->block) : UINT64_MAX;
        if (old->key)
            g_array_append_val(resizing, ((struct mp_resizing_thread){thread->tid, {old->key, end}}));
    }
    return resizing;
}

void mp_leak_scan_init(struct mp_leak_scan *scan, struct mp_scans *scans, const struct mp_process *process,
                       const struct mp_frozen_process *frozen)
{
    *scan = (struct mp_leak_scan){.scans = scans,
                                  .frozen = *frozen,
                                  .max_frames = MP_SCAN_FRAMES,
                                  .tracked = mp_tracked_list(process->tracked),
                                  .groups = mp_groups_new(),
                                  .group_ids = g_array_new(false, false, sizeof(uint32_t))};
    const struct mp_inheritance *inheritance = process->inheritance;
    /* A pointer to a child's own block was written after the fork, which gave it a page of its own. */
    bool has_only_new_blocks = process->identity.forked && !inheritance->has_forked &&
                               !inheritance->has_taken_over && !inheritance->has_been_copied;
    scan->may_share_pages = process->identity.forked || inheritance->children->len || frozen->copy_pid ||
                            process->last_snapshot->under_way;
    scan->job = (struct mp_scan_job){
        .frozen = &scan->frozen,
        .state = &scan->frozen.state,
        .threads = frozen->threads,
        .allocator = g_strdup(process->identity.allocator),
        .has_linked_allocator = process->has_linked_allocator,
        .ranges = mp_mappings_copy(process->mappings),
        .resizing = list_resizing(process),
        .tracked = (const struct mp_slot *)scan->tracked->data,
        .tracked_count = scan->tracked->len,
        .accounts = {.limit = scans->heap->accounts->by_id.count, .resolver = scans->resolver},
        .pages = has_only_new_blocks ? MP_PAGES_UNSHARED : MP_PAGES_USED,
        .gap = why_blocks_are_missing(scans, process),
        .doubt = why_in_doubt(scans, process)};
}

void mp_leak_scan_destroy(struct mp_leak_scan *scan)
{
    struct mp_scan_job *job = &scan->job;
    mp_frozen_process_clear(&scan->frozen);
    GArray *arrays[] = {scan->tracked, scan->group_ids, job->ranges, job->resizing, job->shared_pages};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_array_unref);
    g_clear_pointer(&job->layout, mp_layout_free);
    g_clear_pointer(&job->inherited, g_ptr_array_unref);
    g_clear_pointer(&scan->blocks, mp_blocks_free);
    mp_scan_accounts_destroy(&job->accounts);
    mp_groups_free(scan->groups);
    g_free(job->allocator);
    g_free(scan->verdicts);
}

static void describe_account(const struct mp_leak_scan *scan, struct mp_scan_account *account)
{
    const struct mp_scans *scans = scan->scans;
    const struct mp_account_key *key = &mp_account_table_get(scans->heap->accounts, account->id)->key;
    const struct mp_code_address *frames[MP_SCAN_FRAMES];
    for (uint32_t stack = key->stack; mp_stack_has_frames(stack) && account->frame_count < scan->max_frames;
         stack = scans->tree->nodes[stack].parent)
        frames[account->frame_count++] =
            mp_resolver_address(scans->resolver, scans->tree->nodes[stack].address_id);
    account->frames = g_memdup2(frames, account->frame_count * sizeof(void *));
    account->callers_id = key->stack;
    account->entry = key->entry;
}

static void describe_accounts(void *data)
{
    struct mp_leak_scan *scan = data;
    struct mp_scan_accounts *accounts = &scan->job.accounts;
    for (uint32_t end = MIN(scan->described + DESCRIBED_AT_ONCE, accounts->count); scan->described < end;)
        describe_account(scan, &accounts->list[scan->described++]);
    if (scan->described < accounts->count)
        mp_relay_to_main(scan->scans->relay, describe_accounts, scan);
    else
        mp_relay_to_worker(scan->scans->relay, scan->next, scan);
}

static void sort_blocks(struct mp_leak_scan *scan)
{
    struct mp_scan_job *job = &scan->job;
    mp_blocks_sort(scan->blocks);
    job->blocks = scan->blocks->sorted;
    job->block_count = (uint32_t)scan->blocks->count;
    mp_scan_accounts_list(&job->accounts, job->blocks, job->block_count);
}

static void sort_many_blocks(void *data)
{
    struct mp_leak_scan *scan = data;
    sort_blocks(scan);
    mp_relay_to_main(scan->scans->relay, describe_accounts, scan);
}

void mp_leak_scan_prepare(struct mp_leak_scan *scan, mp_step *next)
{
    scan->next = next;
    if (scan->blocks->count + scan->blocks->regions.count > FEW_BLOCKS) {
        mp_relay_to_worker(scan->scans->relay, sort_many_blocks, scan);
        return;
    }
    sort_blocks(scan);
    describe_accounts(scan);
}

void mp_leak_scan_run(struct mp_leak_scan *scan)
{
    struct mp_scan_job *job = &scan->job;
    if (scan->may_share_pages)
        mp_remote_keep_sharing(&job->layout->remote);
    job->accounts.names_deadline_us = g_get_monotonic_time() + NAMES_WAIT_US;
    scan->verdicts = g_new(struct mp_verdict, (size_t)job->block_count + job->tracked_count + 1);
    if (!mp_scan_run(job, scan->groups, scan->verdicts, &scan->failure))
        g_clear_pointer(&scan->verdicts, g_free);
    g_clear_pointer(&job->inherited, g_ptr_array_unref);
}

static void import_groups(void *data)
{
    struct mp_leak_scan *scan = data;
    if (mp_groups_import(scan->scans->groups, scan->groups, scan->group_ids))
        scan->next(scan);
    else
        mp_relay_to_main(scan->scans->relay, import_groups, scan);
}

void mp_leak_scan_import_groups(struct mp_leak_scan *scan, mp_step *next)
{
    scan->next = next;
    mp_relay_to_main(scan->scans->relay, import_groups, scan);
}
