CREATE TABLE capture_info ( -- One row. Read it through the view `capture`.
  state TEXT NOT NULL,      -- running, complete or interrupted, as the collector last wrote it
  command TEXT,
  started_unix REAL,        -- wall-clock time of time 0
  updated_unix REAL,        -- wall-clock time of the last commit
  duration_ns INTEGER DEFAULT 0,
  lost_events INTEGER DEFAULT 0,
  depth INTEGER,            -- useful frames in a site, not counting inlined ones
  sample_bytes INTEGER,     -- NULL: every allocation is recorded. Otherwise bytes and counts are estimates.
  cpu_hz INTEGER,           -- NULL: the CPU was not sampled
  paused_ns INTEGER DEFAULT 0, -- time during which allocations were not recorded
  dropped_before_ns INTEGER,   -- --max-size dropped single events before this time; NULL: none
  session TEXT,             -- how commands reach the collector while it runs
  callers INTEGER,          -- 1: the callers beyond each site were recorded too
  free_stacks INTEGER,      -- 1: so was the stack of each free
  skip TEXT,                -- the wrappers given with --skip
  pool_rules TEXT,          -- those given with --pool and --pools-file, as MEMPROF_POOLS takes them
  program TEXT,             -- the file name of the program or script that was started
  attached_after_ns INTEGER, -- how long the process had run when memprof attached; NULL: it was preloaded
  attached_bytes INTEGER    -- the anonymous memory that it had by then. None of its blocks are counted.
);

CREATE TABLE processes (    -- One row for each process image: a fork or an exec starts a new one.
  id INTEGER PRIMARY KEY,
  pid INTEGER,
  parent_pid INTEGER,
  command TEXT,
  allocator TEXT,           -- file name of the library that serves malloc; NULL when the image was not seen
  start_ns INTEGER,
  end_ns INTEGER,           -- NULL while it runs
  ending TEXT,              -- exit, signal, exec or unknown; NULL while it runs
  exit_code INTEGER,
  signal INTEGER,
  peak_bytes INTEGER,       -- heap bytes; blocks of the program's own allocators are not added again
  live_bytes INTEGER,       -- unfreed_bytes if is_live, otherwise 0
  total_bytes INTEGER,
  total_count INTEGER,
  leak_scan TEXT,           -- 'done', or why its leaks are of kind unknown; NULL while it runs
  unfreed_bytes INTEGER,    -- with the blocks that it took over from its parent, less those that a child took
  unfreed_count INTEGER,
  executable TEXT,
  is_live INTEGER,          -- 1: it runs, or it was the last of its executable to end in a finished capture
  folded_count INTEGER      -- NULL, or how many ended images --max-size has added up in this row, which has no pid
);

CREATE TABLE threads (      -- One row for each thread that recorded something.
  id INTEGER PRIMARY KEY,
  process_id INTEGER,
  thread INTEGER,           -- the kernel's thread id, which the `thread` column of other tables holds
  name TEXT,
  start_ns INTEGER,
  end_ns INTEGER,           -- by when it had ended; NULL unless another thread of its process came after it
  folded_count INTEGER      -- NULL, or how many ended threads --max-size has added up in this row, which has no `thread`
);

CREATE TABLE messages (     -- Messages from the program, and marks from `memprof mark`.
  time_ns INTEGER,
  kind TEXT,                -- message, mark, pause or resume
  pid INTEGER,
  thread INTEGER,
  text TEXT,
  color INTEGER
);

CREATE TABLE plots (        -- Values from memprof_plot.
  time_ns INTEGER,
  pid INTEGER,
  name TEXT,
  value REAL
);

CREATE TABLE problem_counts ( -- Read it through the view `problems`.
  id INTEGER PRIMARY KEY,
  kind TEXT,
  count INTEGER,
  detail TEXT,
  stack_id INTEGER,
  time_ns INTEGER,
  callers_id INTEGER        -- the whole stack of the first time
);

CREATE TABLE embedded_files ( -- Code and source, in pieces. Empty unless --embed-source was given.
  module_id INTEGER,        -- NULL for source
  kind TEXT,                -- binary, debug or source
  path TEXT,
  modified_ns INTEGER,
  piece INTEGER,            -- from 0
  content BLOB              -- one zstd frame
);

CREATE VIEW capture AS SELECT -- The recording as a whole. Times everywhere are nanoseconds since it began.
  -- A running collector commits twice a second, so a long silence means that it was killed.
  CASE WHEN state = 'running' AND strftime('%s', 'now') - updated_unix > 30 THEN 'interrupted'
       ELSE state END AS state,
  command, duration_ns, lost_events,
  coalesce(p.peak_bytes, 0) AS peak_bytes, -- the most heap that all processes held at one time
  p.peak_ns, started_unix, depth, sample_bytes, cpu_hz, paused_ns, dropped_before_ns, callers, free_stacks
FROM capture_info LEFT JOIN peak_moments p ON p.pool_id = 0;

CREATE VIEW problems AS SELECT -- Faults of the program, and whatever memprof could not see.
  p.kind, p.count,
  p.detail,                 -- about the first time it happened
  k.callstack, p.stack_id, p.time_ns
FROM problem_counts p LEFT JOIN stacks k ON k.id = p.stack_id;
