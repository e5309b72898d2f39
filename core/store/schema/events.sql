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
