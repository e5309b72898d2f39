-- The tables that `memprof push` fills. It runs this file itself when one is missing.
-- A reading is the state of one run at one time, and `run` is one recording on one host.
CREATE DATABASE IF NOT EXISTS memprof;

-- One row for each reading. It is inserted last, so the reading is then whole.
CREATE TABLE IF NOT EXISTS memprof.captures (
  host String, program String, build_id String, label_keys Array(String), label_values Array(String),
  run String, time DateTime,
  capture String, state String, running UInt8, started DateTime, processes Int64,
  command String,                    -- empty without --command-lines
  live_bytes Int64, live_count Int64, peak_bytes Int64, total_bytes Int64, total_count Int64, growth_per_s_bytes Int64,
  lost_bytes Nullable(Int64),        -- NULL while it is not known whether anything is lost
  unknown_bytes Int64, snapshot_time Nullable(DateTime),
  lost_events Int64, problems Int64, sample_bytes Int64, paused_ns Int64, collector_bytes Nullable(Int64)
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMMDD(time) ORDER BY (run, time);

CREATE TABLE IF NOT EXISTS memprof.pools (
  host String, program String, build_id String, label_keys Array(String), label_values Array(String),
  run String, time DateTime,
  pool String, live_bytes Int64, live_count Int64, peak_bytes Nullable(Int64), total_bytes Int64, total_count Int64
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMMDD(time) ORDER BY (run, time, pool);

-- Several sites of a run can have one stack_key, such as two lines of one function.
CREATE TABLE IF NOT EXISTS memprof.sites (
  host String, program String, build_id String, label_keys Array(String), label_values Array(String),
  run String, time DateTime,
  pool String, stack_id Int64, stack_key String, function String, callstack String,
  live_bytes Int64, live_count Int64, total_bytes Int64, total_count Int64, growth_per_s_bytes Int64
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMMDD(time) ORDER BY (run, time, pool, stack_id);

-- As of the last scan. The kind is lost or indirect.
CREATE TABLE IF NOT EXISTS memprof.leaks (
  host String, program String, build_id String, label_keys Array(String), label_values Array(String),
  run String, time DateTime,
  pool String, stack_id Int64, stack_key String, function String, callstack String,
  kind String, bytes Int64, blocks Int64
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMMDD(time) ORDER BY (run, time, pool, stack_id, kind);

-- As of the last snapshot. A holder retains what those under it do, so retained_bytes has no sum.
CREATE TABLE IF NOT EXISTS memprof.holders (
  host String, program String, build_id String, label_keys Array(String), label_values Array(String),
  run String, time DateTime,
  path String, kind String, type String, blocks Int64, bytes Int64, retained_bytes Int64
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMMDD(time) ORDER BY (run, time, path, kind);

-- Summed over the processes of each executable. The parts are NULL where they could not be measured.
CREATE TABLE IF NOT EXISTS memprof.rss (
  host String, program String, build_id String, label_keys Array(String), label_values Array(String),
  run String, time DateTime,
  executable String, processes Int64, rss_bytes Int64,
  heap_bytes Nullable(Int64), slack_bytes Nullable(Int64), mapped_bytes Nullable(Int64), static_bytes Nullable(Int64),
  file_bytes Nullable(Int64), memprof_bytes Nullable(Int64), swap_bytes Nullable(Int64)
) ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMMDD(time) ORDER BY (run, time, executable);
