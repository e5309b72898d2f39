#include "core/collector/scan/scan.h"

#include <errno.h>

#include "core/collector/scan/roots.h"

struct mp_scanner {
    struct mp_store *store;
};

struct mp_scanner *mp_scanner_new(struct mp_store *store)
{
    return g_memdup2(&(struct mp_scanner){store}, sizeof(struct mp_scanner));
}

/* Why a block that was not reached need not be lost. */
static const char *why_incomplete(const struct mp_scan_job *job)
{
    if (job->doubt)
        return job->doubt;
    if (job->state->mappings_missed)
        return "it made too many mappings before memprof had started";
    return job->state->tls_bytes_above ? NULL : "the C library does not say where thread-local storage lies";
}

static const char *why_unreadable(const mp_layout *layout)
{
    if (layout->remote.error == ESRCH)
        return "the process was killed during the leak scan";
    return layout->remote.error || !layout->maps->len ? "the system does not let memprof read its memory"
                                                      : NULL;
}

/*
 * An allocator of the program's own may know its blocks by index or free them all at once, so the want of a
 * pointer proves nothing. They share the fate of the heap block that they lie in, if any.
 */
static void judge_tracked(const struct mp_scan_job *job, const struct mp_graph *graph,
                          struct mp_verdict *verdicts)
{
    for (uint32_t i = 0; i < job->tracked_count; i++) {
        uint32_t arena = graph ? mp_block_index_find(&graph->index, job->tracked[i].key) : MP_NO_BLOCK;
        bool is_held = arena == MP_NO_BLOCK || graph->nodes[arena].kind == MP_LEAK_REACHABLE;
        verdicts[job->block_count + i] =
            (struct mp_verdict){is_held ? MP_LEAK_REACHABLE : MP_LEAK_CONTAINED, 0};
    }
}

/* Returns NULL, or why there are no verdicts. */
static const char *judge(const struct mp_scan_job *job, struct mp_graph *graph, struct mp_verdict *verdicts)
{
    mp_roots_follow(job, graph);
    const char *failure = graph->unreached ? why_incomplete(job) : NULL;
    if (failure)
        return failure;
    mp_graph_classify(graph);
    if (job->layout->remote.error)
        return why_unreadable(job->layout);
    for (uint32_t i = 0; i < job->block_count; i++)
        verdicts[i] = (struct mp_verdict){graph->nodes[i].kind, 0};
    judge_tracked(job, graph, verdicts);
    return NULL;
}

bool mp_scanner_run(struct mp_scanner *scanner G_GNUC_UNUSED, const struct mp_scan_job *job,
                    struct mp_verdict *verdicts, const char **failure)
{
    *failure = NULL;
    if (!job->block_count) {
        judge_tracked(job, NULL, verdicts);
    } else if (!(*failure = why_unreadable(job->layout))) {
        struct mp_graph graph;
        mp_graph_init(&graph, job->blocks, job->block_count, job->layout, job->pages);
        *failure = judge(job, &graph, verdicts);
        mp_graph_destroy(&graph);
    }
    return !*failure;
}

void mp_scanner_count(struct mp_scanner *scanner G_GNUC_UNUSED, struct mp_verdict verdict G_GNUC_UNUSED,
                      const struct mp_block *block G_GNUC_UNUSED)
{
}

void mp_scanner_write(struct mp_scanner *scanner G_GNUC_UNUSED)
{
}
