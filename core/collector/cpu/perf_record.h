/* The records that the kernel writes for our perf events. */
#ifndef MP_CPU_PERF_RECORD_H
#define MP_CPU_PERF_RECORD_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Every event is opened with these, and the clock with registers and stack as well. */
#define MP_PERF_SAMPLE_TYPE \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD)

/* Bits of sample_regs_user. A record has the registers in this order. */
#if defined __x86_64__
#define MP_PERF_REGISTERS (UINT64_C(1) << 6 | UINT64_C(1) << 7)
enum { MP_PERF_FP, MP_PERF_SP, MP_PERF_REGISTER_COUNT, MP_PERF_LINK = -1 };
#else
#define MP_PERF_REGISTERS (UINT64_C(1) << 29 | UINT64_C(1) << 30 | UINT64_C(1) << 31)
enum { MP_PERF_FP, MP_PERF_LINK, MP_PERF_SP, MP_PERF_REGISTER_COUNT };
#endif

enum mp_perf_kind {
    MP_PERF_OTHER,
    MP_PERF_SAMPLE,
    MP_PERF_MAP,  /* of code */
    MP_PERF_FORK, /* or a new thread */
    MP_PERF_EXEC,
    MP_PERF_EXIT, /* of a thread */
    MP_PERF_LOST,
    MP_PERF_THROTTLED,
};

struct mp_perf_mapping {
    uint64_t start, size, offset, inode;
    const char *path;
};

/* Pointers lead into the bytes that were decoded. */
struct mp_perf_record {
    enum mp_perf_kind kind;
    uint32_t pid, tid, parent_pid;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t event_id;
    uint64_t count; /* the events that a sample stands for, or the records lost */

    uint64_t ip, sp, fp, link; /* all but ip are 0 if the sample has no registers */
    const uint8_t *stack;      /* a copy of the memory from sp up */
    size_t stack_bytes;

    struct mp_perf_mapping mapping;
};

/* A record that is cut short or of no interest is MP_PERF_OTHER. */
struct mp_perf_record mp_perf_record_decode(const struct perf_event_header *header);

#endif
