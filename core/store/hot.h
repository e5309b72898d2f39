/* Marks a function whose loops run once for each event. */
#ifndef MP_STORE_HOT_H
#define MP_STORE_HOT_H

/* The loader picks a second copy where the processor has wide vectors and counts leading zeros quickly. */
#if defined(__x86_64__) && __GNUC__ >= 12
#define MP_HOT __attribute__((flatten, target_clones("arch=x86-64-v3", "default")))
#else
#define MP_HOT
#endif

#endif
