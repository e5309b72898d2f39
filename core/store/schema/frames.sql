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

CREATE TABLE frame_sources ( -- What ended the frames of each process's main set.
  process_id INTEGER,
  kind TEXT,                -- mark (the program's own), swap, or function (that of --frame-on)
  function TEXT,            -- NULL for marks
  first_frame INTEGER       -- the first that it ended. Once the program marks frames, swaps end none.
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

CREATE VIEW frames AS SELECT -- One row for each finished frame of the main frame set.
  f.frame, f.start_ns, f.duration_ns, f.alloc_count, f.alloc_bytes, p.pid, f.process_id
FROM all_frames f JOIN processes p ON p.id = f.process_id WHERE frame_set = '';

CREATE VIEW gpu_zones AS SELECT -- One row for each GPU zone whose timestamps arrived.
  g.id, g.parent_id, g.name, c.name AS context,
  t.thread,                 -- that issued it
  CASE WHEN EXISTS (SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = c.process_id)
       THEN g.frame END AS frame, -- in which it was issued
  g.start_ns,               -- when the GPU ran it, on the CPU's clock
  g.duration_ns,
  g.submit_ns,              -- when the program issued its start
  g.submit_end_ns,          -- and its end
  g.depth,                  -- 0 at the root
  g.color,                  -- 0xRRGGBB; NULL when the program gave none
  g.zone_id,                -- the CPU zone in which it was issued
  g.context_id, g.thread_id
FROM gpu_zone_times g LEFT JOIN gpu_contexts c ON c.id = g.context_id LEFT JOIN threads t ON t.id = g.thread_id;
