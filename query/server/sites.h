/*
 * Pools, sites and stacks as the page shows them. A stack is a list of steps, innermost first: each is one
 * stack frame of the user's, or a folded run of library frames with a `label` and its `frames`.
 */
#ifndef MP_SERVER_SITES_H
#define MP_SERVER_SITES_H

#include "query/analysis/caller_paths.h"
#include "query/analysis/tracked.h"
#include "query/server/request.h"

/* With pool_id, pool, and as `tracked` null, "some" or "all". */
json_t *mp_pool_json(int64_t id, const char *name, enum mp_tracked_share share);

/*
 * Adds a site's pool_id, pool, tracked, stack_id, function, file and line to a row, which it returns, and as
 * `summary` the line that commands print for it. `callers` may be NULL.
 */
json_t *mp_site_name_json(struct mp_http_request *request, json_t *row, int64_t pool_id, int64_t stack_id,
                          const mp_site_callers *callers);

/* The `steps` that all of a site's stacks share, then the `paths` in which they go on, and any `others`. */
json_t *mp_site_stack_json(struct mp_http_request *request, int64_t pool_id, int64_t stack_id,
                           const mp_site_callers *callers);

/* For a table of sites: adds the name and the `stack` to a row with pool_id and stack_id. */
void mp_site_finish_row(struct mp_http_request *request, json_t *row, const void *site_callers);

/* One stack frame, with its `label` and what a link to its source needs. */
json_t *mp_stack_frame_json(const struct mp_http_request *request, const struct mp_stack_frame *frame);

/* The `steps` of one whole stack, and whether it is `cut`. */
json_t *mp_whole_stack_json(struct mp_http_request *request, int64_t callers_id, int64_t stack_id);

#endif
