/* The questions that the viewer can ask, each at api/NAME. Their answers are in query/server/api. */
#ifndef MP_SERVER_ROUTES_H
#define MP_SERVER_ROUTES_H

#include "query/server/request.h"

#define MP_ROUTES(X) \
    X(status) \
    X(window) \
    X(overview) \
    X(processes) \
    X(tracks) \
    X(zones) \
    X(gpu_zones) \
    X(frames) \
    X(frame_bars) \
    X(messages) \
    X(plots) \
    X(memory) \
    X(exact_memory) \
    X(rss) \
    X(zone) \
    X(gpu_zone) \
    X(find_zone) \
    X(zone_matches) \
    X(zone_tree) \
    X(whole_stack) \
    X(site_stack) \
    X(flame) \
    X(flame_matches) \
    X(functions) \
    X(calls) \
    X(range) \
    X(allocations) \
    X(allocation_totals) \
    X(address_map) \
    X(snapshots) \
    X(fitting_snapshot) \
    X(holders) \
    X(types) \
    X(holder_sites) \
    X(root_paths) \
    X(annotation) \
    X(listing) \
    X(schema) \
    X(sql)

/* With request->error set, these may return NULL. */
#define MP_DECLARE_ROUTE(name) json_t *mp_api_##name(struct mp_http_request *request);
MP_ROUTES(MP_DECLARE_ROUTE)

/* NULL, with request->error set, on failure. */
json_t *mp_route_answer(const char *name, struct mp_http_request *request);

/* Takes a snapshot of a running capture, and gives its name. It is no route, since those change nothing. */
json_t *mp_action_snapshot(struct mp_http_request *request);

/*
 * The rows of the query `q` as CSV, made while they are sent. The request must outlive it. With `verdict`, a
 * NUL follows them, and then the reason if they are not all.
 */
struct mp_csv *mp_csv_begin(struct mp_http_request *request);

/* Gives 0 at the end, and after a failure, which sets the request's error. */
size_t mp_csv_read(struct mp_csv *csv, char *buffer, size_t size);
void mp_csv_end(struct mp_csv *csv);

#endif
