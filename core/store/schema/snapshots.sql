CREATE TABLE snapshots (    -- One row for each snapshot of a process. It is written after all that belongs to it.
  id INTEGER PRIMARY KEY,
  snapshot TEXT,            -- its name, which the processes of one request share
  time_ns INTEGER,
  pid INTEGER,
  cause TEXT,               -- command, api, every, above, signal, exit or stop
  pause_ns INTEGER,         -- how long the process was stopped
  blocks INTEGER,           -- of the heap; this and the next four are NULL if it was skipped
  bytes INTEGER,
  lost_bytes INTEGER,       -- lost and indirect, before suppressions
  lost_blocks INTEGER,
  unknown_bytes INTEGER,
  unknown_reason TEXT,      -- why some blocks are of unknown kind
  skipped TEXT,             -- why there is no snapshot after all, or NULL
  process_id INTEGER,
  last_allocation_id INTEGER, -- blocks with a higher id came later
  analysis_ns INTEGER,      -- from time_ns until it was complete
  is_final INTEGER          -- 1: the process's verdicts in `leaks` are this snapshot's
);
CREATE INDEX snapshots_of_process ON snapshots (process_id);

CREATE TABLE snapshot_totals ( -- A snapshot's blocks by account, kind and group. Read it through `snapshot_leaks`.
  snapshot_id INTEGER,
  account_id INTEGER,
  kind TEXT,
  group_id INTEGER,         -- leak_groups.id, or 0
  bytes INTEGER,
  blocks INTEGER,
  PRIMARY KEY (snapshot_id, account_id, kind, group_id)
) WITHOUT ROWID;

CREATE VIEW snapshot_leaks AS SELECT -- As `leaks`, for the blocks that were live at each snapshot.
  n.snapshot, p.pool, t.kind, sum(t.bytes) AS bytes, sum(t.blocks) AS blocks,
  s.stack_id, k.function, k.file, k.line, k.callstack, s.id AS site_id, n.id AS snapshot_id, n.pid
FROM snapshots n JOIN snapshot_totals t ON t.snapshot_id = n.id JOIN account_rows a ON a.id = t.account_id
JOIN site_totals s ON s.id = a.site_id JOIN pool_totals p ON p.id = s.pool_id JOIN stacks k ON k.id = s.stack_id
GROUP BY n.id, n.snapshot, s.id, t.kind;
