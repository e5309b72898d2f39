CREATE TABLE pool_totals (  -- Read it through the view `pools`.
  id INTEGER PRIMARY KEY,
  pool TEXT,
  live_bytes INTEGER,
  live_count INTEGER,
  total_bytes INTEGER,
  total_count INTEGER,
  unfreed_bytes INTEGER,
  unfreed_count INTEGER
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
  streak_last_frame INTEGER,
  unfreed_bytes INTEGER,
  unfreed_count INTEGER,
  contained_bytes INTEGER,
  contained_count INTEGER
);
CREATE INDEX tracked_sites ON site_totals (pool_id) WHERE tracked;

CREATE TABLE account_rows ( -- Read it through the view `accounts`. Those that peaks and snapshots name are here.
  id INTEGER PRIMARY KEY,
  site_id INTEGER,
  exact_stack_id INTEGER,   -- the site's frames, with this account's addresses
  place_id INTEGER,         -- zone_places.id; NULL outside zones
  callers_id INTEGER,       -- stack_nodes.id; NULL if there is no frame at all
  entry_point TEXT,         -- the symbol that the program called: malloc, _Znwm, ...
  rule_callers_id INTEGER,  -- the stack on which pool rules decide; NULL without rules, or if the program chose
  default_pool TEXT,        -- with rule_callers_id: the pool if no rule matches
  -- The rest are as in site_totals, which has their sums.
  live_bytes INTEGER,
  live_count INTEGER,
  unfreed_bytes INTEGER,
  unfreed_count INTEGER,
  total_bytes INTEGER,
  total_count INTEGER,
  temporary_count INTEGER,
  realloc_count INTEGER,
  realloc_bytes INTEGER,
  lost_bytes INTEGER,
  lost_count INTEGER,
  indirect_bytes INTEGER,
  indirect_count INTEGER,
  contained_bytes INTEGER,
  contained_count INTEGER,
  reachable_bytes INTEGER,
  reachable_count INTEGER,
  held_bytes INTEGER,
  changed_ns INTEGER,
  saved_at_peak INTEGER,
  saved_at_pool_peak INTEGER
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

CREATE VIEW pools AS SELECT -- One row for each pool.
  pool,
  live_bytes,               -- held by running processes; in the end, left by the last process of each executable
  live_count,
  -- The most held at one time; NULL if it is not known.
  CASE WHEN p.pool_id IS NULL THEN 0 ELSE p.peak_bytes END AS peak_bytes,
  total_bytes, total_count, p.peak_ns, id AS pool_id,
  unfreed_bytes,            -- never freed, by any process
  unfreed_count
FROM pool_totals LEFT JOIN peak_moments p ON p.pool_id = id WHERE total_count > 0 OR p.peak_bytes > 0;

CREATE VIEW sites AS SELECT -- One row for each pool and call stack.
  p.pool, s.live_bytes, s.live_count, s.peak_bytes, s.total_bytes, s.total_count,
  s.stack_id, k.function, k.file, k.line, k.callstack,
  -- Its share of capture.peak_bytes, to which tracked blocks add nothing.
  CASE WHEN s.tracked THEN 0
       WHEN s.changed_ns <= (SELECT peak_ns FROM peak_moments WHERE pool_id = 0) THEN s.held_bytes
       ELSE s.saved_at_peak END AS bytes_at_peak,
  -- Its share of its pool's peak_bytes.
  CASE WHEN s.changed_ns <= (SELECT peak_ns FROM peak_moments WHERE pool_id = s.pool_id) THEN s.held_bytes
       ELSE s.saved_at_pool_peak END AS bytes_at_pool_peak,
  s.temporary_count,        -- blocks freed before their thread allocated again
  s.realloc_count,          -- reallocs here that grew a block
  s.realloc_bytes,          -- the old sizes of those blocks: what a reserve would save copying
  s.tracked,                -- 1: blocks of the program's own allocator
  s.id AS site_id, s.unfreed_bytes, s.unfreed_count
FROM site_totals s JOIN pool_totals p ON p.id = s.pool_id JOIN stacks k ON k.id = s.stack_id
-- A site whose blocks were all tagged at once has never held anything.
WHERE s.total_count > 0 OR s.peak_bytes > 0 OR s.saved_at_peak > 0 OR s.saved_at_pool_peak > 0;

CREATE VIEW accounts AS SELECT -- A site split by whole stack, entry point and zone. Each allocation belongs to one.
  * FROM account_rows WHERE NOT EXISTS (SELECT 1 FROM packed_refusal WHERE source = 0);

CREATE VIEW site_callers AS SELECT -- Sites split by whole stack, entry point and zone.
  a.id AS account_id, a.site_id, s.pool_id, s.stack_id, s.tracked, a.callers_id, a.entry_point,
  a.live_bytes, a.live_count, a.unfreed_bytes, a.unfreed_count, a.total_bytes, a.total_count,
  a.temporary_count, a.realloc_count, a.realloc_bytes, a.lost_bytes, a.lost_count,
  a.indirect_bytes, a.indirect_count, a.contained_bytes, a.contained_count, a.reachable_bytes, a.reachable_count,
  a.held_bytes, a.changed_ns, a.saved_at_peak, a.saved_at_pool_peak
FROM accounts a JOIN site_totals s ON s.id = a.site_id;

CREATE VIEW leaks AS SELECT -- Blocks never freed, by pool, call stack and kind.
  p.pool,
  l.kind,                   -- lost, indirect (held only by lost blocks), contained (a tracked block inside
                -- one of those), reachable, or unknown (nothing could be proved)
  l.bytes, l.blocks, l.stack_id, k.function, k.file, k.line, k.callstack, l.id AS site_id
FROM (SELECT id, pool_id, stack_id, 'lost' AS kind, lost_bytes AS bytes, lost_count AS blocks
        FROM site_totals WHERE lost_count > 0
      UNION ALL SELECT id, pool_id, stack_id, 'indirect', indirect_bytes, indirect_count
        FROM site_totals WHERE indirect_count > 0
      UNION ALL SELECT id, pool_id, stack_id, 'reachable', reachable_bytes, reachable_count
        FROM site_totals WHERE reachable_count > 0
      UNION ALL SELECT id, pool_id, stack_id, 'contained', contained_bytes, contained_count
      FROM site_totals WHERE contained_count > 0
      UNION ALL SELECT id, pool_id, stack_id, 'unknown',
          unfreed_bytes - lost_bytes - indirect_bytes - contained_bytes - reachable_bytes,
          unfreed_count - lost_count - indirect_count - contained_count - reachable_count
      FROM site_totals WHERE unfreed_count > lost_count + indirect_count + contained_count + reachable_count) l
JOIN pool_totals p ON p.id = l.pool_id JOIN stacks k ON k.id = l.stack_id;

CREATE VIEW peaks AS SELECT -- The moment of each peak, and the allocation that set it.
  p.pool,                   -- NULL: the whole heap
  m.peak_bytes, m.peak_ns,
  CASE WHEN EXISTS (SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = t.process_id)
       THEN m.frame END AS frame,
  z.name AS zone, z.path AS zone_path, t.thread, m.allocation_id, m.size,
  s.stack_id, k.function, k.file, k.line, k.callstack, m.pool_id, m.thread_id, m.account_id
FROM peak_moments m LEFT JOIN pool_totals p ON p.id = m.pool_id LEFT JOIN threads t ON t.id = m.thread_id
LEFT JOIN account_rows a ON a.id = m.account_id LEFT JOIN zone_places z ON z.id = a.place_id
LEFT JOIN site_totals s ON s.id = a.site_id LEFT JOIN stacks k ON k.id = s.stack_id;

CREATE VIEW temporaries AS SELECT -- Sites whose blocks are freed before their thread allocates again.
  pool, temporary_count, total_count, 1.0 * temporary_count / total_count AS share, total_bytes,
  stack_id, function, file, line, callstack
FROM sites WHERE temporary_count > 0;

CREATE VIEW realloc_chains AS SELECT -- Sites that grow blocks step by step, where a reserve would help.
  p.pool, s.realloc_count,
  s.realloc_bytes,          -- the old sizes of those blocks
  s.stack_id, k.function, k.file, k.line, k.callstack
FROM site_totals s JOIN pool_totals p ON p.id = s.pool_id JOIN stacks k ON k.id = s.stack_id
WHERE s.realloc_count > 0;

CREATE VIEW size_histogram AS SELECT -- Allocations by pool and size: 0, 1, 2-3, 4-7 and so on.
  p.pool, b.min_size, max(2 * b.min_size - 1, 0) AS max_size, b.count, b.bytes
FROM size_buckets b JOIN pool_totals p ON p.id = b.pool_id;

CREATE VIEW frame_streaks AS SELECT -- Each site's latest unbroken run of frames in which it allocated.
  p.pool, s.streak_first_frame AS first_frame, s.streak_last_frame AS last_frame, s.total_count, s.total_bytes,
  s.stack_id, k.function, k.file, k.line, k.callstack
FROM site_totals s JOIN pool_totals p ON p.id = s.pool_id JOIN stacks k ON k.id = s.stack_id
WHERE s.streak_last_frame IS NOT NULL AND s.total_count > 0;

CREATE VIEW timeline AS SELECT -- One row for each interval and pool. Intervals widen as the run grows.
  i.time_ns,                -- the end of the interval
  p.pool,
  -- A block that is tagged at once is no part of its first pool's peak, even if an interval ended in between.
  min(i.live_bytes, coalesce(p.peak_bytes, i.live_bytes)) AS live_bytes, -- held by running processes at its end
  min(i.peak_bytes, coalesce(p.peak_bytes, i.peak_bytes)) AS peak_bytes  -- the most held during it
FROM pool_intervals i JOIN pools p USING (pool_id);

CREATE VIEW heap_timeline AS SELECT -- As `timeline`, for the whole heap.
  time_ns, live_bytes, peak_bytes
FROM pool_intervals WHERE pool_id = 0;
