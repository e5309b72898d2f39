CREATE TABLE cpu_ticks (    -- Read it through the view `cpu_samples`.
  time_ns INTEGER,
  pid INTEGER,
  thread INTEGER,
  thread_id INTEGER,        -- NULL while the shim is not in the process
  place_id INTEGER,         -- zone_places.id; NULL outside zones
  stack_id INTEGER,
  samples INTEGER,          -- 1, or 0 for a hardware counter's sample, whose stack is one address
  cycles INTEGER,           -- how many events that sample stands for, in one of these columns
  instructions INTEGER,
  branches INTEGER,
  branch_misses INTEGER,
  cache_references INTEGER,
  cache_misses INTEGER,
  callers_id INTEGER
);

CREATE TABLE cpu_totals (   -- Read it through the views `cpu_stacks` and `cpu_functions`.
  stack_id INTEGER PRIMARY KEY,
  samples INTEGER,
  cycles INTEGER,           -- this and the rest are 0 without hardware counters
  instructions INTEGER,
  branches INTEGER,
  branch_misses INTEGER,
  cache_references INTEGER,
  cache_misses INTEGER,
  callers_id INTEGER
);

CREATE VIEW cpu_samples AS SELECT -- One row for each CPU sample, taken with --cpu.
  s.time_ns, s.pid, s.thread, z.name AS zone, s.stack_id, k.function, k.file, k.line, k.callstack,
  z.path AS zone_path, t.name AS thread_name, s.thread_id, t.process_id, s.place_id
FROM cpu_ticks s JOIN stacks k ON k.id = s.stack_id LEFT JOIN threads t ON t.id = s.thread_id
LEFT JOIN zone_places z ON z.id = s.place_id WHERE s.samples > 0;

CREATE VIEW cpu_stacks AS SELECT -- CPU samples by stack. Each sampled instruction has a stack of its own.
  c.stack_id, c.samples,
  c.samples * (1000000000 / (SELECT cpu_hz FROM capture_info)) AS cpu_ns, -- the user time that they stand for
  k.function, k.file, k.line, k.callstack
FROM cpu_totals c JOIN stacks k ON k.id = c.stack_id WHERE c.samples > 0;

CREATE VIEW cpu_functions AS SELECT -- CPU samples by innermost function.
  function, sum(samples) AS samples,
  1.0 * sum(samples) / (SELECT sum(samples) FROM cpu_totals) AS share,
  1.0 * sum(instructions) / sum(cycles) AS ipc, -- this and the rates are NULL without hardware counters
  1.0 * sum(branch_misses) / sum(branches) AS branch_miss_rate,
  1.0 * sum(cache_misses) / sum(cache_references) AS cache_miss_rate
FROM cpu_totals JOIN stacks ON id = stack_id GROUP BY function;
