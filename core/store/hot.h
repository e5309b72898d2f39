/* For the loops that run once for each event. */
#ifndef MP_STORE_HOT_H
#define MP_STORE_HOT_H

/* The loader picks a second copy where the processor has wide vectors and counts leading zeros quickly. */
#if defined(__x86_64__) && __GNUC__ >= 12
#define MP_HOT __attribute__((flatten, target_clones("arch=x86-64-v3", "default")))
#else
#define MP_HOT
#endif

/* For a loop that walks a batch, which is too large for this core's cache and was filled on another. */
static inline void mp_prefetch_ahead(const void *row)
{
    __builtin_prefetch((const char *)row + 1024);
}

#endif
