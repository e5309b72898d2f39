#include "core/collector/scan/scan.h"

#include <errno.h>

#include "core/collector/scan/fibers.h"
#include "core/collector/scan/roots.h"
#include "core/collector/scan/verdicts.h"

struct mp_scanner {
    struct mp_store *store;
    struct mp_groups *groups;
};

struct mp_scanner *mp_scanner_new(struct mp_store *store)
{
    return g_memdup2(&(struct mp_scanner){store, mp_groups_new()}, sizeof(struct mp_scanner));
}

/* Why a block that was not reached need not be lost. */
static const char *why_in_doubt(const struct mp_scan_job *job)
{
    if (job->doubt)
        return job->doubt;
    if (job->state->mappings_missed)
        return "it made too many mappings before memprof had started";
    return job->state->tls_bytes_above ? NULL : "the C library does not say where it keeps its threads";
}

static const char *why_unreadable(const mp_layout *layout)
{
    if (layout->remote.error == ESRCH)
        return "the process was killed during the leak scan";
    return layout->remote.error || !layout->maps->len ? "the system does not let memprof read its memory"
                                                      : NULL;
}

/* The contexts of suspended fibers can be anywhere, so it takes a whole search to find them. */
static void trim_fiber_stacks(const struct mp_scan_job *job, const struct mp_block_index *index,
                              struct mp_thread_roots *threads)
{
    struct mp_fibers *fibers = mp_fibers_new(job);
    struct mp_graph graph;
    mp_graph_init(&graph, job, index, threads->dead);
    graph.observer = mp_fibers_search;
    graph.observer_context = fibers;
    mp_roots_follow(&graph, threads);
    mp_graph_destroy(&graph);
    mp_fibers_finish(fibers, threads);
}

/* Returns why some blocks are of unknown kind, or NULL. */
static const char *judge(struct mp_scanner *scanner, const struct mp_scan_job *job,
                         struct mp_verdict *verdicts)
{
    struct mp_block_index index;
    struct mp_thread_roots threads;
    struct mp_graph graph;
    mp_block_index_init(&index, job);
    mp_thread_roots_init(&threads, job, &index);
    if (job->state->fiber_return)
        trim_fiber_stacks(job, &index, &threads);
    mp_graph_init(&graph, job, &index, threads.dead);
    mp_roots_follow(&graph, &threads);
    const char *doubt = graph.unreached ? why_in_doubt(job) : NULL;
    mp_verdicts_give(&graph, scanner->groups, doubt != NULL, verdicts);
    mp_graph_destroy(&graph);
    mp_thread_roots_destroy(&threads);
    mp_block_index_destroy(&index);
    return doubt;
}

bool mp_scanner_run(struct mp_scanner *scanner, const struct mp_scan_job *job, struct mp_verdict *verdicts,
                    const char **failure)
{
    *failure = NULL;
    if (!job->block_count) {
        for (uint32_t i = 0; i < job->tracked_count; i++)
            verdicts[i] = (struct mp_verdict){MP_LEAK_REACHABLE, 0};
        return true;
    }
    const char *doubt = why_unreadable(job->layout) ? NULL : judge(scanner, job, verdicts);
    const char *unreadable = why_unreadable(job->layout);
    *failure = unreadable ? unreadable : doubt;
    return !unreadable;
}

void mp_scanner_count(struct mp_scanner *scanner, struct mp_verdict verdict, const struct mp_block *block)
{
    mp_groups_count(scanner->groups, verdict.group, verdict.kind, block);
}

void mp_scanner_write(struct mp_scanner *scanner)
{
    mp_groups_write(scanner->groups, scanner->store);
}
