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
  checksum INTEGER,         -- of the columns above; each blob ends with its own
  survivors BLOB,
  freed BLOB
);
CREATE INDEX allocation_ranges ON allocation_chunks (first_id, last_id, count, survivor_count, thinned,
  first_ns, last_ns, last_free_ns, min_size, max_size, min_zone_id, max_zone_id, min_frame, max_frame,
  checksum);

CREATE TABLE change_chunks ( -- Packed moves, handovers, leak verdicts and frees of survivors.
  id_partition INTEGER NOT NULL, -- allocation id / 65536
  kind INTEGER,             -- 0 free, 1 move, 2 verdict, 3 handover
  first_ns INTEGER,
  last_ns INTEGER,
  count INTEGER,
  checksum INTEGER,
  data BLOB
);
CREATE INDEX change_ranges ON change_chunks (id_partition, kind, first_ns, last_ns, count, checksum);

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
  checksum INTEGER,
  data BLOB
);
CREATE INDEX zone_ranges ON zone_chunks (first_end_ns, last_end_ns, count, min_id, max_id, min_parent_id,
  max_parent_id, first_start_ns, last_start_ns, min_frame, max_frame, max_duration_ns, checksum);

-- Expanding a capture replaces these views, and memprof and its extension put the packed rows in front of
-- them. Until then they have the columns, and reading one fails: json_each quotes the path that it rejects.
CREATE VIEW allocations AS SELECT -- One row for each allocation. Packed: the error says how to read them.
  x AS id, x AS pid, x AS thread, x AS address, x AS size, x AS pool, x AS stack_id, x AS function, x AS file,
  x AS line, x AS callstack, x AS zone, x AS zone_id, x AS frame, x AS alloc_ns, x AS free_ns, x AS free_thread,
  x AS kind, x AS tracked, x AS zone_path, x AS thread_name, x AS thread_id, x AS process_id, x AS site_id,
  x AS account_id, x AS callers, x AS callers_id, x AS free_zone, x AS free_zone_id, x AS free_frame,
  x AS free_function, x AS free_callstack, x AS free_callers_id, x AS free_place_id
FROM (SELECT value AS x FROM json_each('[]',
  'these rows are packed. Read them with `memprof query FILE SQL`, or load the extension (.load memprof_sqlite),'
  || ' or run `memprof expand FILE` once the recording has ended'));

CREATE VIEW live_allocations AS SELECT -- The allocations that were never freed. Packed, like them.
  * FROM allocations;

CREATE VIEW zones AS SELECT -- One row for each time that a zone was entered. Packed, like the allocations.
  x AS id, x AS parent_id, x AS name, x AS thread, x AS frame, x AS start_ns, x AS duration_ns, x AS self_ns,
  x AS alloc_count, x AS alloc_bytes, x AS end_ns, x AS open, x AS path, x AS depth, x AS text, x AS value,
  x AS color, x AS pid, x AS thread_name, x AS thread_id, x AS process_id, x AS place_id,
  x AS suspended_ns, x AS running_ns, x AS fiber, x AS fiber_id, x AS cut
FROM (SELECT id AS x FROM allocations);

CREATE VIEW heap_edges AS SELECT -- One row for each pointer that a snapshot found. Packed, like the allocations.
  x AS snapshot, x AS root, x AS from_id, x AS offset, x AS to_id, x AS member, x AS ignored, x AS snapshot_id,
  x AS pid
FROM (SELECT value AS x FROM json_each('[]',
  'these rows are packed. Read them with `memprof query FILE SQL`, or load the extension (.load memprof_sqlite),'
  || ' or run `memprof expand FILE` once the recording has ended'));
