#include "core/collector/ledger/leak_scan.h"

#include <string.h>

#include "core/collector/ledger/inheritance.h"
#include "core/collector/ledger/tracked.h"
#include "wire/entry_points.h"

/* How long a scan may wait in all for names, which only a few verdicts need. */
enum { NAMES_WAIT_US = 1000000, NAMES_POLL_US = 200 };

struct job_context {
    const struct mp_leak_scan *scan;
    const struct mp_process *process;
    int64_t names_deadline_us;
};

static void list_inherited(const void *context, GArray *spans)
{
    mp_inheritance_list(((const struct job_context *)context)->process->inheritance, spans);
}

static const char *allocating_module(const void *context, uint32_t account_id)
{
    const struct mp_leak_scan *scan = ((const struct job_context *)context)->scan;
    uint32_t stack = mp_account_table_get(scan->heap->accounts, account_id)->key.stack;
    const struct mp_module_file *module =
        stack ? mp_resolver_address(scan->resolver, scan->tree->nodes[stack].address_id)->module : NULL;
    return module && !module->is_generated ? module->path : NULL;
}

/* The code at a stack's innermost frame. NULL if there is none, or its names take too long. */
static const struct mp_code_address *named_code(const struct job_context *context, uint32_t stack)
{
    const struct mp_leak_scan *scan = context->scan;
    uint32_t id = mp_stack_has_frames(stack) ? scan->tree->nodes[stack].address_id : 0;
    while (id > mp_resolver_named_count(scan->resolver) &&
           g_get_monotonic_time() < context->names_deadline_us)
        g_usleep(NAMES_POLL_US);
    return id && id <= mp_resolver_named_count(scan->resolver) ? mp_resolver_address(scan->resolver, id)
                                                               : NULL;
}

/*
 * A program's own operator new calls malloc. Only the usual size of an empty array is worth a wait for its
 * name.
 */
static bool may_be_array(const void *context, const struct mp_block *block)
{
    const struct mp_leak_scan *scan = ((const struct job_context *)context)->scan;
    const struct mp_account_key *key = &mp_account_table_get(scan->heap->accounts, block->account_id)->key;
    const char *symbol = mp_entry_point(key->entry).symbol;
    if (symbol && g_str_has_prefix(symbol, "_Zn"))
        return g_str_has_prefix(symbol, "_Zna");
    const struct mp_code_address *code =
        mp_block_size(block) == sizeof(size_t) ? named_code(context, key->stack) : NULL;
    return code && strstr(code->locations->source.function, "operator new");
}

/* Goes by the first function in the stack that is not an allocator's. */
static bool is_sequence(const void *context, uint32_t account_id)
{
    const struct mp_leak_scan *scan = ((const struct job_context *)context)->scan;
    uint32_t stack = mp_account_table_get(scan->heap->accounts, account_id)->key.stack;
    for (const struct mp_code_address *code; (code = named_code(context, stack));
         stack = scan->tree->nodes[stack].parent) {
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

static const char *why_in_doubt(const struct mp_process *process)
{
    if (process->identity.forked && !process->inheritance->spans)
        return "it was forked from a process whose blocks were not listed";
    if (process->identity.malloc_replaced && !process->used_malloc && !process->identity.forked)
        return "the program has its own malloc";
    if (process->has_unseen_library)
        return "a library's calls of malloc were not seen";
    MP_THREADS_EACH (process, thread)
        if (thread->resizing.key)
            return "a thread was inside realloc at the exit";
    return NULL;
}

void mp_leak_scan_run(const struct mp_leak_scan *scan, struct mp_process *process, mp_layout *layout,
                      const struct mp_exit_state *state, const GArray *threads)
{
    const struct mp_inheritance *inheritance = process->inheritance;
    /* A pointer to a child's own block was written after the fork, which gave it a page of its own. */
    bool has_only_new_blocks =
        process->identity.forked && !inheritance->has_forked && !inheritance->has_taken_over;
    g_autoptr(GArray) tracked = mp_tracked_list(process->tracked);
    struct mp_scan_job job = {
        .layout = layout,
        .state = state,
        .threads = threads,
        .allocator = process->identity.allocator,
        .mappings = process->mappings,
        .blocks = mp_blocks_sort(&process->blocks),
        .tracked = (const struct mp_slot *)tracked->data,
        .block_count = (uint32_t)process->blocks.count,
        .tracked_count = tracked->len,
        .account_limit = scan->heap->accounts->by_id->len,
        .pages = has_only_new_blocks ? MP_PAGES_UNSHARED : MP_PAGES_USED,
        .doubt = why_in_doubt(process),
        .list_inherited = list_inherited,
        .allocating_module = allocating_module,
        .may_be_array = may_be_array,
        .is_sequence = is_sequence,
        .context = &(struct job_context){scan, process, g_get_monotonic_time() + NAMES_WAIT_US}};
    const char *failure;
    process->verdicts = g_new(struct mp_verdict, (size_t)job.block_count + job.tracked_count + 1);
    if (!mp_scanner_run(scan->scanner, &job, process->verdicts, &failure))
        g_clear_pointer(&process->verdicts, g_free);
    process->leak_scan = failure ? failure : "done";
}
