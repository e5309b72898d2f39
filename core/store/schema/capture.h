/* The records that write the tables of capture.sql. */
#ifndef MP_SCHEMA_CAPTURE_H
#define MP_SCHEMA_CAPTURE_H

#include "core/store/schema/record.h"

#define MP_CAPTURE_START_FIELDS(X) \
    X(REAL, started_unix) \
    X(TEXT, session) \
    X(TEXT, command) \
    X(INTEGER, depth) \
    X(INTEGER, callers) \
    X(INTEGER, free_stacks) \
    X(NONZERO, sample_bytes) \
    X(NONZERO, cpu_hz) \
    X(TEXT, skip) \
    X(TEXT, pool_rules) \
    X(TEXT, program)
MP_DEFINE_STATEMENT(
    capture_start,
    "UPDATE capture_info SET started_unix = ?1, updated_unix = ?1, session = ?, command = ?, depth = ?, "
    "callers = ?, free_stacks = ?, sample_bytes = ?, cpu_hz = ?, skip = ?, pool_rules = ?, program = ?",
    MP_CAPTURE_START_FIELDS)

#define MP_CAPTURE_ATTACH_FIELDS(X) X(INTEGER, attached_after_ns) X(INTEGER, attached_bytes)
MP_DEFINE_STATEMENT(capture_attach, "UPDATE capture_info SET attached_after_ns = ?, attached_bytes = ?",
                    MP_CAPTURE_ATTACH_FIELDS)

#define MP_CAPTURE_COMMAND_FIELDS(X) X(TEXT, command)
MP_DEFINE_STATEMENT(capture_command, "UPDATE capture_info SET command = ?", MP_CAPTURE_COMMAND_FIELDS)

#define MP_CAPTURE_PROGRESS_FIELDS(X) \
    X(REAL, updated_unix) \
    X(INTEGER, duration_ns) \
    X(INTEGER, lost_events) \
    X(INTEGER, paused_ns)
MP_DEFINE_STATEMENT(
    capture_progress,
    "UPDATE capture_info SET updated_unix = ?, duration_ns = ?, lost_events = ?, paused_ns = ?",
    MP_CAPTURE_PROGRESS_FIELDS)

#define MP_PROCESS_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, pid) \
    X(NONZERO, parent_pid) \
    X(TEXT, command) \
    X(TEXT, executable) \
    X(TEXT, allocator) \
    X(INTEGER, start_ns) \
    X(NONZERO, end_ns) \
    X(TEXT, ending) \
    X(OPTIONAL, exit_code) \
    X(NONZERO, signal) \
    X(OPTIONAL, peak_bytes) \
    X(OPTIONAL, live_bytes) \
    X(OPTIONAL, unfreed_bytes) \
    X(OPTIONAL, unfreed_count) \
    X(OPTIONAL, total_bytes) \
    X(OPTIONAL, total_count) \
    X(TEXT, leak_scan) \
    X(INTEGER, is_live)
MP_DEFINE_TABLE_RECORD(process, "processes", MP_PROCESS_FIELDS)

#define MP_LIVE_PROCESS_FIELDS(X) X(INTEGER, id)
MP_DEFINE_STATEMENT(live_process, "UPDATE processes SET is_live = 1, live_bytes = unfreed_bytes WHERE id = ?",
                    MP_LIVE_PROCESS_FIELDS)

#define MP_THREAD_FIELDS(X) \
    X(INTEGER, id) \
    X(INTEGER, process_id) \
    X(INTEGER, thread) \
    X(TEXT, name) \
    X(INTEGER, start_ns)
MP_DEFINE_TABLE_RECORD(thread, "threads", MP_THREAD_FIELDS)

#define MP_THREAD_NAME_FIELDS(X) \
    X(TEXT, name) \
    X(INTEGER, id)
MP_DEFINE_STATEMENT(thread_name, "UPDATE threads SET name = ? WHERE id = ?", MP_THREAD_NAME_FIELDS)

#define MP_THREAD_END_FIELDS(X) \
    X(INTEGER, end_ns) \
    X(INTEGER, id)
MP_DEFINE_STATEMENT(thread_end, "UPDATE threads SET end_ns = ? WHERE id = ?", MP_THREAD_END_FIELDS)

#define MP_MESSAGE_FIELDS(X) \
    X(INTEGER, time_ns) \
    X(TEXT, kind) \
    X(NONZERO, pid) \
    X(NONZERO, thread) \
    X(TEXT, text) \
    X(NONZERO, color)
MP_DEFINE_TABLE_RECORD(message, "messages", MP_MESSAGE_FIELDS)

#define MP_PLOT_FIELDS(X) \
    X(INTEGER, time_ns) \
    X(INTEGER, pid) \
    X(TEXT, name) \
    X(REAL, value)
MP_DEFINE_TABLE_RECORD(plot, "plots", MP_PLOT_FIELDS)

#define MP_PROBLEM_FIELDS(X) \
    X(INTEGER, id) \
    X(TEXT, kind) \
    X(INTEGER, count) \
    X(TEXT, detail) \
    X(NONZERO, stack_id) \
    X(NONZERO, callers_id) \
    X(INTEGER, time_ns)
MP_DEFINE_TABLE_RECORD(problem, "problem_counts", MP_PROBLEM_FIELDS)
MP_DEFINE_STATEMENT(no_problems_from, "DELETE FROM problem_counts WHERE id >= ?", MP_ID_FIELD)

#define MP_EMBEDDED_FILE_FIELDS(X) \
    X(NONZERO, module_id) \
    X(TEXT, kind) \
    X(TEXT, path) \
    X(INTEGER, modified_ns) \
    X(INTEGER, piece) \
    X(BLOB, content)
MP_DEFINE_TABLE_RECORD(embedded_file, "embedded_files", MP_EMBEDDED_FILE_FIELDS)

#endif
