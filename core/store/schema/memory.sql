CREATE TABLE mapping_totals ( -- By process, whole stack and kind. Read it through the view `mappings`.
  id INTEGER PRIMARY KEY,
  process_id INTEGER,
  stack_id INTEGER,
  kind TEXT,
  live_bytes INTEGER,
  resident_bytes INTEGER,
  peak_bytes INTEGER,
  peak_resident_bytes INTEGER,
  total_bytes INTEGER,
  total_count INTEGER,
  callers_id INTEGER,       -- stack_nodes.id
  -- By how much this row's mappings raised the peaks of their site. Unlike peaks, these add up.
  site_peak_bytes INTEGER,
  site_peak_resident_bytes INTEGER
);

CREATE TABLE mapping_history ( -- What a row of mapping_totals had mapped, in each step of time in which it changed.
  mapping_id INTEGER,
  time_ns INTEGER,          -- the start of the step, which lasts 1 ms or up to a 512th of the run so far
  live_bytes INTEGER,       -- at its end
  resident_bytes INTEGER,   -- as last measured; 0 for files
  PRIMARY KEY (mapping_id, time_ns)
) WITHOUT ROWID;

CREATE TABLE rss_points (   -- Read it through the view `rss`.
  process_id INTEGER,
  time_ns INTEGER,
  rss_bytes INTEGER,
  heap_bytes INTEGER,
  slack_bytes INTEGER,
  mapped_bytes INTEGER,
  static_bytes INTEGER,
  file_bytes INTEGER,
  memprof_bytes INTEGER,
  live_bytes INTEGER,
  peak_rss_bytes INTEGER,
  swap_bytes INTEGER,
  allocated_bytes INTEGER,
  active_bytes INTEGER,
  resident_bytes INTEGER,
  retained_bytes INTEGER,
  unseen_bytes INTEGER,
  static_arena_bytes INTEGER,
  unmeasured_bytes INTEGER,
  collector_bytes INTEGER,
  collector_peak_bytes INTEGER,
  PRIMARY KEY (process_id, time_ns)
) WITHOUT ROWID;

CREATE VIEW mappings AS SELECT -- What the program itself mapped, by process, call stack and kind.
  p.pid,
  m.kind,                   -- anonymous, shared, file or brk
  sum(m.live_bytes) AS live_bytes, -- never unmapped
  sum(m.resident_bytes) AS resident_bytes, -- at its process's latest row in `rss`; NULL if not measured
  sum(m.site_peak_bytes) AS peak_bytes,
  CASE WHEN count(m.peak_resident_bytes) THEN sum(m.site_peak_resident_bytes) END AS peak_resident_bytes,
  sum(m.total_bytes) AS total_bytes, sum(m.total_count) AS total_count,
  m.stack_id, k.function, k.file, k.line, k.callstack, m.process_id
FROM mapping_totals m JOIN processes p ON p.id = m.process_id JOIN stacks k ON k.id = m.stack_id
GROUP BY m.process_id, m.stack_id, m.kind;

CREATE VIEW rss AS SELECT -- Each process's resident memory over time, in at most 512 rows.
  r.time_ns, p.pid,
  r.rss_bytes,              -- the sum of the next six, which are NULL where it could not be split
  r.heap_bytes,             -- the resident part of live blocks
  r.slack_bytes,            -- the allocator's other resident memory: free blocks, padding and bookkeeping
  r.mapped_bytes,           -- the program's own mappings, but for unchanged pages of files
  r.static_bytes,           -- stacks and globals
  r.file_bytes,             -- code and other mapped files
  r.memprof_bytes,
  r.live_bytes,             -- live blocks, resident or not; in a forked child, with those it inherited
  r.peak_rss_bytes,         -- the kernel's high-water mark so far
  r.swap_bytes,
  r.allocated_bytes,        -- this and the next three are the allocator's figures; NULL without recent ones
  r.active_bytes, r.resident_bytes, r.retained_bytes, r.process_id,
  r.unseen_bytes,           -- of slack_bytes: in use by callers of malloc that were not seen
  r.static_arena_bytes,     -- of static_bytes: large globals that are filled from one end, as an arena is
  r.unmeasured_bytes,       -- of peak_rss_bytes: what only mappings explain, at a spike between two rows
  r.collector_bytes,        -- the resident memory of the collector, which all the processes share
  r.collector_peak_bytes    -- its high-water mark so far
FROM rss_points r JOIN processes p ON p.id = r.process_id;

CREATE VIEW rss_timeline AS SELECT -- The resident memory of all running processes. Shared pages count in each.
  time_ns, sum(sum(change)) OVER (ORDER BY time_ns) AS rss_bytes
FROM (SELECT time_ns, rss_bytes - lag(rss_bytes, 1, 0) OVER (PARTITION BY process_id ORDER BY time_ns) AS change
        FROM rss_points
      UNION ALL SELECT end_ns + 1,
               -(SELECT rss_bytes FROM rss_points WHERE process_id = id ORDER BY time_ns DESC LIMIT 1)
        FROM processes WHERE end_ns < (SELECT duration_ns FROM capture_info))
WHERE change IS NOT NULL GROUP BY time_ns;
