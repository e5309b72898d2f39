/* The records that write the tables of cpu.sql. */
#ifndef MP_SCHEMA_CPU_H
#define MP_SCHEMA_CPU_H

#include "core/store/schema/record.h"

#define MP_CPU_TICK_FIELDS(X) \
    X(INTEGER, time_ns) \
    X(INTEGER, pid) \
    X(INTEGER, thread) \
    X(NONZERO, thread_id) \
    X(NONZERO, place_id) \
    X(INTEGER, stack_id) \
    X(NONZERO, callers_id) \
    X(INTEGER, samples) \
    X(NONZERO, cycles) \
    X(NONZERO, instructions) \
    X(NONZERO, branches) \
    X(NONZERO, branch_misses) \
    X(NONZERO, cache_references) \
    X(NONZERO, cache_misses)
MP_DEFINE_TABLE_RECORD(cpu_tick, "cpu_ticks", MP_CPU_TICK_FIELDS)

#define MP_CPU_TOTAL_FIELDS(X) \
    X(INTEGER, stack_id) \
    X(NONZERO, callers_id) \
    X(INTEGER, samples) \
    X(INTEGER, cycles) \
    X(INTEGER, instructions) \
    X(INTEGER, branches) \
    X(INTEGER, branch_misses) \
    X(INTEGER, cache_references) \
    X(INTEGER, cache_misses)
MP_DEFINE_TABLE_RECORD(cpu_total, "cpu_totals", MP_CPU_TOTAL_FIELDS)

#endif
