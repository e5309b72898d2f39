CREATE TABLE allocation_rows ( -- Read it through the view `allocations`.
  id INTEGER PRIMARY KEY,
  address INTEGER,
  size INTEGER,
  alloc_ns INTEGER,
  free_ns INTEGER,
  account_id INTEGER,
  thread_id INTEGER,
  free_thread_id INTEGER,
  zone_id INTEGER,
  frame INTEGER,
  verdict INTEGER           -- of the leak scan: 2 lost, 3 indirect
);

CREATE TABLE zone_rows (    -- Read it through the view `zones`.
  id INTEGER PRIMARY KEY,
  parent_id INTEGER,
  start_ns INTEGER,
  duration_ns INTEGER,
  self_ns INTEGER,
  frame INTEGER,
  alloc_count INTEGER,
  alloc_bytes INTEGER,
  value INTEGER,
  place_id INTEGER,
  depth INTEGER,
  flags INTEGER,            -- 1: it never ended; 2: it has a value
  color INTEGER,
  name TEXT,
  text TEXT
);
