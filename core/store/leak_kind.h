/* What the leak scan can say of a block that was never freed. */
#ifndef MP_STORE_LEAK_KIND_H
#define MP_STORE_LEAK_KIND_H

#include <stdbool.h>
#include <stdint.h>

/* In the order in which reports list them. */
enum mp_leak_kind {
    MP_LEAK_LOST,
    MP_LEAK_INDIRECT,
    MP_LEAK_UNKNOWN,
    MP_LEAK_CONTAINED, /* a tracked block inside a lost or indirect heap block, which counts its bytes */
    MP_LEAK_REACHABLE,
    MP_LEAK_KINDS
};

/* As in leaks.kind. */
static inline const char *mp_leak_kind_name(enum mp_leak_kind kind)
{
    static const char *const names[MP_LEAK_KINDS] = {"lost", "indirect", "unknown", "contained", "reachable"};
    return names[kind];
}

/* A kind as the event tier stores it, where 0 is no verdict. */
enum { MP_FIRST_VERDICT = 2 };

static inline unsigned mp_verdict_of(enum mp_leak_kind kind)
{
    return MP_FIRST_VERDICT + kind;
}

/* The kind of an unfreed block, from its verdict and from whether its last holder was scanned. */
static inline enum mp_leak_kind mp_leak_kind_of(uint64_t verdict, bool was_scanned)
{
    if (verdict - MP_FIRST_VERDICT < MP_LEAK_KINDS)
        return (enum mp_leak_kind)(verdict - MP_FIRST_VERDICT);
    return was_scanned ? MP_LEAK_REACHABLE : MP_LEAK_UNKNOWN;
}

#endif
