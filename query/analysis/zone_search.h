/* Finding CPU and GPU zones by their name, or a part of it. */
#ifndef MP_ANALYSIS_ZONE_SEARCH_H
#define MP_ANALYSIS_ZONE_SEARCH_H

#include "query/analysis/series.h"
#include "query/analysis/zone_calls.h"

struct mp_zone_query {
    const mp_scope *scope; /* its zones, threads and window narrow the CPU zones */
    const mp_series *gpu;  /* NULL leaves GPU zones out */
    const char *text;      /* in any letter case */
    bool is_whole;         /* the text is a name or label, and not only a part of one */
};

/* Calls are in order of these three. An id of 0 is none. */
struct mp_found_zone {
    int64_t start_ns;
    enum mp_zone_device device;
    int64_t id;
};

enum mp_zone_search_kind { MP_ZONE_NEXT, MP_ZONE_PREVIOUS, MP_ZONE_LONGEST };

/* The first matching call after `from`, the last before it, or the longest. */
struct mp_found_zone mp_zone_search(const struct mp_zone_query *query, enum mp_zone_search_kind kind,
                                    struct mp_found_zone from, GError **error);

struct mp_zone_matches {
    int64_t calls, total_ns; /* time under recursion on the CPU counts once */
};

/* Over the whole capture, whatever the scope's window. */
struct mp_zone_matches mp_zone_search_totals(const struct mp_zone_query *query, GError **error);

#endif
