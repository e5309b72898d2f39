#include "core/collector/scan/scan.h"

#include <errno.h>

#include "core/collector/scan/fibers.h"
#include "core/collector/scan/roots.h"
#include "core/collector/scan/verdicts.h"
#include "core/collector/system/access.h"

/* Why a block that was not reached need not be lost. */
static const char *why_in_doubt(const struct mp_scan_job *job)
{
    if (job->frozen->doubt)
        return job->frozen->doubt;
    if (job->doubt)
        return job->doubt;
    if (job->state->mappings_missed)
        return "it made too many mappings before memprof had started";
    return job->state->tls_bytes_above ? NULL : "the C library does not say where it keeps its threads";
}

/* As a process dies, its memory can look empty or unused. So this is asked again after the last read. */
static const char *why_unreadable(const struct mp_scan_job *job)
{
    struct mp_remote *remote = &job->layout->remote;
    char byte;
    mp_remote_read(remote, job->state->libc, &byte, sizeof byte);
    if (!remote->error && job->layout->maps->len && !mp_access_is_dying(remote->tid))
        return NULL;
    return remote->error == E2BIG ? "its heap holds more than four billion pointers"
                                  : mp_access_explain(remote->tid);
}

/* The contexts of suspended fibers can be anywhere, so it takes a whole search to find them. */
static void trim_fiber_stacks(const struct mp_scan_job *job, const struct mp_block_index *index,
                              struct mp_thread_roots *threads)
{
    struct mp_fibers *fibers = mp_fibers_new(index);
    struct mp_graph graph;
    mp_graph_init(&graph, job, index, threads->dead, NULL);
    graph.observer = mp_fibers_search;
    graph.observer_context = fibers;
    mp_roots_follow(&graph, threads);
    mp_graph_destroy(&graph);
    mp_fibers_finish(fibers, threads);
}

/* Returns why some blocks are of unknown kind, or NULL. */
static const char *judge(const struct mp_scan_job *job, struct mp_groups *groups, struct mp_verdict *verdicts)
{
    struct mp_block_index index;
    struct mp_thread_roots threads;
    struct mp_graph graph;
    mp_block_index_init(&index, job);
    mp_thread_roots_init(&threads, job, &index);
    if (job->state->fiber_return)
        trim_fiber_stacks(job, &index, &threads);
    mp_graph_init(&graph, job, &index, threads.dead, job->heap_graph);
    mp_roots_follow(&graph, &threads);

    const char *doubt = graph.unreached ? why_in_doubt(job) : NULL;
    const char *gap = job->gap;
    if (graph.unreached && !mp_roots_follow_resizing(&graph, &threads) && !gap)
        gap = "a thread was inside realloc";
    uint32_t unreached = graph.unreached;
    if (unreached && !doubt && gap)
        mp_roots_follow_unrecorded(&graph, &threads);
    const char *reason = graph.unreached < unreached ? gap : graph.unreached ? doubt : NULL;
    mp_verdicts_give(&graph, groups, doubt != NULL, verdicts);

    if (job->heap_graph) {
        mp_graph_give_edges(&graph);
        mp_thread_roots_describe(&threads, job);
    }
    mp_graph_destroy(&graph);
    mp_thread_roots_destroy(&threads);
    mp_block_index_destroy(&index);
    return reason;
}

bool mp_scan_run(const struct mp_scan_job *job, struct mp_groups *groups, struct mp_verdict *verdicts,
                 const char **failure)
{
    *failure = NULL;
    if (!job->block_count) {
        for (uint32_t i = 0; i < job->tracked_count; i++)
            verdicts[i] = (struct mp_verdict){MP_LEAK_REACHABLE, 0};
        if (job->heap_graph)
            job->heap_graph->edge_ends = g_new0(uint32_t, 1);
        return true;
    }
    if ((*failure = why_unreadable(job)))
        return false;
    const char *reason = judge(job, groups, verdicts), *unreadable = why_unreadable(job);
    *failure = unreadable ? unreadable : reason;
    return !unreadable;
}

GArray *mp_scan_find_shared_pages(pid_t pid)
{
    GArray *pages = mp_address_set_new();
    g_autoptr(GArray) maps = mp_maps_read(pid);
    struct mp_remote remote;
    mp_remote_open(&remote, pid);
    for (guint i = 0; i < maps->len; i++) {
        const struct mp_mapping *mapping = &g_array_index(maps, struct mp_mapping, i);
        if (mapping->shared && mp_mapping_may_hold_pointers(mapping))
            mp_remote_find_pages(&remote, (struct mp_span){mapping->start, mapping->end}, MP_PAGES_USED,
                                 pages);
    }
    /* If it has gone meanwhile, nothing says which are unused. */
    if (!maps->len || mp_access_is_dying(remote.tid))
        mp_address_set_add(g_array_set_size(pages, 0), (struct mp_span){0, UINT64_MAX});
    mp_remote_close(&remote);
    return pages;
}
