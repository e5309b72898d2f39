/* What the leak scan can say of a block that was never freed. */
#ifndef MP_STORE_LEAK_KIND_H
#define MP_STORE_LEAK_KIND_H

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

#endif
