-- memprof_edges is the table of edge_table.h.
DROP VIEW heap_edges;

CREATE TABLE edge_rows (    -- Read it through the view `heap_edges`.
  snapshot_id INTEGER,
  root TEXT,
  from_id INTEGER,
  offset INTEGER,
  to_id INTEGER,
  member TEXT,
  ignored INTEGER
);
INSERT OR FAIL INTO edge_rows SELECT snapshot_id, root, from_id, offset, to_id, member, ignored FROM memprof_edges;

CREATE VIEW heap_edges AS SELECT -- One row for each pointer to a block that a snapshot found.
  n.snapshot,
  e.root,                   -- where the pointer is, unless that is in a block
  e.from_id,                -- otherwise that block's allocations.id
  e.offset,                 -- and the place in it
  e.to_id,
  e.member,                 -- such as ->next; NULL if it has no name
  e.ignored,                -- 1: it is weak, stale or borrowed, and `holders` does not count it
  e.snapshot_id, n.pid
FROM edge_rows e JOIN snapshots n ON n.id = e.snapshot_id;
