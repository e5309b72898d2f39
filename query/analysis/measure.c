#include "query/analysis/measure.h"

#include "query/text/error.h"

static const struct {
    const char *name, *meaning;
} measures[] = {
    [MP_MEASURE_BYTES] = {"bytes", "allocated"},
    [MP_MEASURE_COUNT] = {"count", "allocations"},
    [MP_MEASURE_LIVE] = {"live", "live"},
    [MP_MEASURE_UNFREED] = {"unfreed", "never freed"},
    [MP_MEASURE_LOST] = {"lost", "known to be lost"},
    [MP_MEASURE_LEAKED] = {"leaked", "never freed and not known to be reachable"},
    [MP_MEASURE_PEAK] = {"peak", "held at the peak"},
    [MP_MEASURE_FREED] = {"freed", "freed"},
    [MP_MEASURE_RETAINED] = {"retained", "allocated and kept"},
    [MP_MEASURE_CPU] = {"cpu", "CPU samples"},
};

bool mp_measure_parse(const char *name, enum mp_measure *measure, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(measures); i++) {
        if (g_ascii_strcasecmp(g_ascii_strcasecmp(name, "total") == 0 ? "bytes" : name, measures[i].name) ==
            0) {
            *measure = (enum mp_measure)i;
            return true;
        }
    }
    return mp_fail(error, "unknown measure '%s': choose " MP_MEASURE_NAMES, name);
}

const char *mp_measure_name(enum mp_measure measure)
{
    return measures[measure].name;
}

const char *mp_measure_meaning(enum mp_measure measure)
{
    return measures[measure].meaning;
}

bool mp_measure_is_bytes(enum mp_measure measure)
{
    return measure != MP_MEASURE_COUNT && measure != MP_MEASURE_CPU;
}

const char *mp_measure_column(enum mp_measure measure)
{
    return mp_measure_is_bytes(measure) ? "bytes" : measure == MP_MEASURE_CPU ? "samples" : "count";
}

struct mp_quantity mp_measure_quantity(enum mp_measure measure, int64_t value)
{
    return mp_measure_is_bytes(measure) ? mp_bytes(value) : mp_count(value);
}
