CREATE TABLE capture_info ( -- One row. Read it through the view `capture`.
  state TEXT NOT NULL,      -- running, complete or interrupted, as the collector last wrote it
  command TEXT,
  started_unix REAL,        -- wall-clock time of time 0
  updated_unix REAL,        -- wall-clock time of the last commit
  duration_ns INTEGER DEFAULT 0,
  lost_events INTEGER DEFAULT 0,
  depth INTEGER,            -- useful frames in a stack, not counting inlined ones
  sample_bytes INTEGER,     -- NULL: every allocation is recorded. Otherwise bytes and counts are estimates.
  cpu_hz INTEGER,           -- NULL: the CPU was not sampled
  paused_ns INTEGER DEFAULT 0, -- time during which allocations were not recorded
  dropped_before_ns INTEGER,   -- --max-size dropped single events before this time; NULL: none
  session TEXT              -- how commands reach the collector while it runs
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
  live_bytes INTEGER,
  total_bytes INTEGER,
  total_count INTEGER,
  leak_scan TEXT            -- 'done', or why its leaks are of kind unknown; NULL while it runs
);

CREATE TABLE threads (      -- One row for each thread that recorded something.
  id INTEGER PRIMARY KEY,
  process_id INTEGER,
  thread INTEGER,           -- the kernel's thread id, which the `thread` column of other tables holds
  name TEXT,
  start_ns INTEGER
);

CREATE TABLE modules (      -- Executables and libraries that stacks pass through.
  id INTEGER PRIMARY KEY,
  path TEXT,
  name TEXT,                -- the file name alone
  build_id TEXT,            -- hexadecimal; NULL when the file has none
  size INTEGER,
  modified_ns INTEGER       -- the file's modification time, since 1970
);

CREATE TABLE locations (    -- A function at an address. Inlining gives one address several rows.
  id INTEGER PRIMARY KEY,
  module_id INTEGER,        -- NULL for code outside any file, such as JIT code
  address INTEGER,          -- as objdump shows it: a byte of the call, or of the sampled instruction
  function TEXT,            -- module+0xoffset when there is no symbol
  file TEXT,
  line INTEGER,
  inlined INTEGER,          -- 1: inlined into the next frame
  text TEXT                 -- as a callstack shows it
);

CREATE TABLE stack_rows (   -- Read it through the views `stacks` and `stack_frames`.
  id INTEGER PRIMARY KEY,
  function TEXT,
  file TEXT,
  line INTEGER,
  text TEXT,                -- NULL for a deep stack, whose text is put together when it is asked for
  locations TEXT            -- a JSON array of their ids, innermost first
);

CREATE TABLE pool_totals (  -- Read it through the view `pools`.
  id INTEGER PRIMARY KEY,
  pool TEXT,
  live_bytes INTEGER,
  live_count INTEGER,
  total_bytes INTEGER,
  total_count INTEGER
);

CREATE TABLE peak_moments ( -- Read it through the view `peaks`.
  pool_id INTEGER PRIMARY KEY, -- 0: the whole heap
  peak_bytes INTEGER,
  peak_ns INTEGER,
  allocation_id INTEGER,
  size INTEGER,
  account_id INTEGER,
  thread_id INTEGER,
  frame INTEGER
);

CREATE TABLE site_totals (  -- Read it through the view `sites`.
  id INTEGER PRIMARY KEY,
  pool_id INTEGER,
  stack_id INTEGER,
  tracked INTEGER,          -- 1: blocks of the program's own allocator
  live_bytes INTEGER,
  live_count INTEGER,
  peak_bytes INTEGER,
  total_bytes INTEGER,
  total_count INTEGER,
  temporary_count INTEGER,
  realloc_count INTEGER,
  realloc_bytes INTEGER,
  lost_bytes INTEGER,
  lost_count INTEGER,
  indirect_bytes INTEGER,
  indirect_count INTEGER,
  reachable_bytes INTEGER,
  reachable_count INTEGER,
  -- A new peak rewrites no row: a site unchanged since a peak held held_bytes then, any other its saved value.
  held_bytes INTEGER,
  changed_ns INTEGER,
  saved_at_peak INTEGER,
  saved_at_pool_peak INTEGER,
  -- The latest unbroken run of frames in which the site allocated.
  streak_first_frame INTEGER,
  streak_last_frame INTEGER
);

CREATE TABLE accounts (     -- A site split by exact call addresses and zone. Each allocation belongs to one.
  id INTEGER PRIMARY KEY,
  site_id INTEGER,
  exact_stack_id INTEGER,   -- the site's frames, with this account's addresses
  place_id INTEGER,         -- zone_places.id; NULL outside zones
  live_bytes INTEGER,
  live_count INTEGER,
  total_bytes INTEGER,
  total_count INTEGER,
  lost_bytes INTEGER        -- lost directly or indirectly
);

CREATE TABLE pool_intervals ( -- Read it through the views `timeline` and `heap_timeline`.
  pool_id INTEGER,          -- 0: the whole heap
  time_ns INTEGER,
  live_bytes INTEGER,
  peak_bytes INTEGER,
  PRIMARY KEY (pool_id, time_ns)
) WITHOUT ROWID;

CREATE TABLE size_buckets ( -- Read it through the view `size_histogram`.
  pool_id INTEGER,
  min_size INTEGER,
  count INTEGER,
  bytes INTEGER,
  PRIMARY KEY (pool_id, min_size)
) WITHOUT ROWID;

CREATE TABLE zone_places (  -- One row for each thread and place in its zone tree.
  id INTEGER PRIMARY KEY,
  parent_id INTEGER,
  thread_id INTEGER,
  name TEXT,
  path TEXT,                -- names from the root, joined by /
  depth INTEGER,            -- 0 at the root
  recursive INTEGER,        -- 1: an ancestor has the same name
  function TEXT,
  file TEXT,
  line INTEGER,
  color INTEGER,            -- 0xRRGGBB; NULL when the program gave none
  calls INTEGER,
  open_calls INTEGER,       -- calls that never ended; their time counts up to the end of their thread
  total_ns INTEGER,
  self_ns INTEGER,
  min_ns INTEGER,
  max_ns INTEGER,
  alloc_count INTEGER,      -- made while this was the innermost zone
  alloc_bytes INTEGER,
  live_bytes INTEGER
);

CREATE TABLE zone_buckets ( -- Zone durations for percentiles, 32 buckets to each power of two.
  place_id INTEGER,
  min_ns INTEGER,
  count INTEGER,
  PRIMARY KEY (place_id, min_ns)
) WITHOUT ROWID;

CREATE TABLE all_frames (   -- Frames of every frame set. The view `frames` has the main set alone.
  frame_set TEXT,           -- '' for the main set
  process_id INTEGER,
  frame INTEGER,            -- from 0
  start_ns INTEGER,
  duration_ns INTEGER,
  alloc_count INTEGER,      -- on all threads of the process
  alloc_bytes INTEGER,
  PRIMARY KEY (frame_set, process_id, frame)
) WITHOUT ROWID;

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

CREATE TABLE gpu_contexts ( -- One row for each GPU queue that the program announced.
  id INTEGER PRIMARY KEY,
  process_id INTEGER,
  name TEXT,
  tick_ns REAL,             -- the step of its clock, as the program gave it
  valid_bits INTEGER,
  calibrations INTEGER,     -- 0: its zones are placed by when they were issued and reported, so only roughly
  drift_ppm REAL,           -- how much faster than the CPU's its clock ran; NULL when not measured
  max_duration_ns INTEGER   -- of its zones: how far before a time range one that overlaps it can start
);

CREATE TABLE gpu_zone_times ( -- Read it through the view `gpu_zones`.
  id INTEGER PRIMARY KEY,
  parent_id INTEGER,
  context_id INTEGER,
  name TEXT,
  depth INTEGER,
  color INTEGER,
  thread_id INTEGER,
  zone_id INTEGER,
  frame INTEGER,
  start_ns INTEGER,
  duration_ns INTEGER,
  submit_ns INTEGER,
  submit_end_ns INTEGER
);
CREATE INDEX gpu_zones_by_start ON gpu_zone_times (start_ns);

CREATE TABLE problem_counts ( -- Read it through the view `problems`.
  id INTEGER PRIMARY KEY,
  kind TEXT,
  count INTEGER,
  detail TEXT,
  stack_id INTEGER,
  time_ns INTEGER
);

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
  cache_misses INTEGER
);

CREATE TABLE cpu_totals (   -- Read it through the views `cpu_stacks` and `cpu_functions`.
  stack_id INTEGER PRIMARY KEY,
  samples INTEGER,
  cycles INTEGER,           -- this and the rest are 0 without hardware counters
  instructions INTEGER,
  branches INTEGER,
  branch_misses INTEGER,
  cache_references INTEGER,
  cache_misses INTEGER
);

CREATE TABLE mapping_totals ( -- Read it through the view `mappings`.
  id INTEGER PRIMARY KEY,
  process_id INTEGER,
  stack_id INTEGER,
  kind TEXT,
  live_bytes INTEGER,
  resident_bytes INTEGER,
  peak_bytes INTEGER,
  peak_resident_bytes INTEGER,
  total_bytes INTEGER,
  total_count INTEGER
);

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
  PRIMARY KEY (process_id, time_ns)
) WITHOUT ROWID;

CREATE TABLE site_growth (  -- Read it through the view `growth`.
  site_id INTEGER PRIMARY KEY,
  trend TEXT,
  growth_per_s_bytes INTEGER,
  grown_bytes INTEGER,
  since_ns INTEGER
);

CREATE TABLE embedded_files ( -- Code and source, in pieces. Empty unless --embed-source was given.
  module_id INTEGER,        -- NULL for source
  kind TEXT,                -- binary, debug or source
  path TEXT,
  modified_ns INTEGER,
  piece INTEGER,            -- from 0
  content BLOB              -- one zstd frame
);

CREATE TABLE allocation_chunks ( -- Packed allocations. Read them through `allocations`.
  first_id INTEGER,
  last_id INTEGER,
  count INTEGER,
  survivor_count INTEGER,   -- rows that were live when the chunk was written
  thinned INTEGER,          -- 1: --max-size has dropped some of its rows
  first_ns INTEGER,
  last_ns INTEGER,
  last_free_ns INTEGER,     -- among the rows that are not survivors
  min_size INTEGER,
  max_size INTEGER,
  min_zone_id INTEGER,
  max_zone_id INTEGER,
  min_frame INTEGER,
  max_frame INTEGER,
  survivors BLOB,
  freed BLOB
);
CREATE INDEX allocation_ranges ON allocation_chunks (first_id, last_id, count, survivor_count, thinned,
  first_ns, last_ns, last_free_ns, min_size, max_size, min_zone_id, max_zone_id, min_frame, max_frame);

CREATE TABLE change_chunks ( -- Packed frees, moves and leak verdicts of survivors.
  block INTEGER,            -- allocation id / 65536
  kind INTEGER,             -- 0 freed, 1 moved, 2 verdict
  first_ns INTEGER,
  last_ns INTEGER,
  count INTEGER,
  data BLOB
);
CREATE INDEX change_ranges ON change_chunks (block, kind, first_ns, last_ns, count);

CREATE TABLE zone_chunks (  -- Packed zones. Read them through `zones`.
  first_end_ns INTEGER,
  last_end_ns INTEGER,
  count INTEGER,
  min_id INTEGER,
  max_id INTEGER,
  min_parent_id INTEGER,
  max_parent_id INTEGER,
  first_start_ns INTEGER,
  last_start_ns INTEGER,
  min_frame INTEGER,
  max_frame INTEGER,
  max_duration_ns INTEGER,
  data BLOB
);
CREATE INDEX zone_ranges ON zone_chunks (first_end_ns, last_end_ns, count, min_id, max_id, min_parent_id,
  max_parent_id, first_start_ns, last_start_ns, min_frame, max_frame, max_duration_ns);
