CREATE TABLE holder_nodes ( -- Read it through the view `holders`.
  snapshot_id INTEGER,
  id INTEGER,
  parent_id INTEGER,
  last_id INTEGER,
  key INTEGER,
  kind TEXT,
  name TEXT,
  path TEXT,
  type TEXT,
  account_id INTEGER,       -- the account that has most of its own bytes
  blocks INTEGER,
  bytes INTEGER,
  retained_blocks INTEGER,
  retained_bytes INTEGER,
  PRIMARY KEY (snapshot_id, id)
) WITHOUT ROWID;

CREATE TABLE type_totals (  -- Read it through the view `types`.
  snapshot_id INTEGER,
  id INTEGER,               -- within the snapshot; 0 for the blocks whose type is not known
  type TEXT,
  evidence TEXT,
  blocks INTEGER,
  bytes INTEGER,
  retained_bytes INTEGER,
  PRIMARY KEY (snapshot_id, id)
) WITHOUT ROWID;

CREATE TABLE holder_accounts ( -- Each holder's own blocks, by type and account. Every block is in one row.
  snapshot_id INTEGER,
  holder_id INTEGER,
  type_id INTEGER,          -- type_totals.id
  account_id INTEGER,
  blocks INTEGER,
  bytes INTEGER,
  PRIMARY KEY (snapshot_id, holder_id, type_id, account_id)
) WITHOUT ROWID;

CREATE TABLE holder_files ( -- The builds that addresses in a snapshot's paths, such as app+0x40c0, are in.
  snapshot_id INTEGER,
  name TEXT,
  path TEXT,
  build_id TEXT
);

CREATE TABLE graph_chunks ( -- A snapshot's packed blocks and pointers. Read them through `heap_edges`.
  snapshot_id INTEGER,
  field INTEGER,            -- one column of the graph
  part INTEGER,
  count INTEGER,
  time_ns INTEGER,
  data BLOB
);
CREATE INDEX graph_parts ON graph_chunks (snapshot_id, field, part, count, time_ns);

CREATE VIEW holders AS SELECT -- What keeps what alive at each snapshot, as a tree. A row stands for many blocks.
  n.snapshot, h.id, h.parent_id,
  h.path,                   -- such as g_server.audit[]->pixels
  h.type,                   -- of the container, or else of the blocks; NULL if it is not known
  k.function,               -- that allocated most of its own bytes
  h.blocks, h.bytes,        -- its own
  h.retained_bytes,         -- what would be freed if it went away: its own and all its descendants'
  h.retained_blocks,
  h.kind,                   -- member, shared or other; at the top also global, thread-local, thread, mapping,
                -- runtime, lost or unknown
  h.name,                   -- the last step of the path
  h.key,                    -- the same for this holder in every snapshot
  h.last_id,                -- its descendants are the ids after its own, up to this one
  s.stack_id, k.file, k.line, k.callstack, h.snapshot_id, n.pid
FROM snapshots n JOIN holder_nodes h ON h.snapshot_id = n.id LEFT JOIN account_rows a ON a.id = h.account_id
LEFT JOIN site_totals s ON s.id = a.site_id LEFT JOIN stacks k ON k.id = s.stack_id;

CREATE VIEW types AS SELECT -- The blocks of each snapshot by type.
  n.snapshot,
  coalesce(t.type, '(unknown)') AS type,
  t.blocks, t.bytes,
  t.retained_bytes,         -- with all that is held only through one of these blocks
  t.evidence,               -- how it is known: vtable, allocator, declared, or several of those
  t.id AS type_id, t.snapshot_id, n.pid
FROM snapshots n JOIN type_totals t ON t.snapshot_id = n.id;

CREATE VIEW holder_sites AS SELECT -- Each holder's own blocks by site.
  n.snapshot, h.id AS holder_id, h.path, sum(t.blocks) AS blocks, sum(t.bytes) AS bytes,
  s.stack_id, k.function, k.file, k.line, k.callstack, s.id AS site_id, n.id AS snapshot_id, n.pid
FROM snapshots n JOIN holder_accounts t ON t.snapshot_id = n.id
JOIN holder_nodes h ON h.snapshot_id = n.id AND h.id = t.holder_id JOIN account_rows a ON a.id = t.account_id
JOIN site_totals s ON s.id = a.site_id JOIN stacks k ON k.id = s.stack_id
GROUP BY n.id, n.snapshot, h.id, s.id;
