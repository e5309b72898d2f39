-- Verdicts are as in leak_kind.h, and a zone's flags as in rows.h.
-- The casts give computed columns the affinity that the virtual tables declare, so that frame = '7' matches.
CREATE VIEW allocations AS SELECT -- One row for each allocation.
  r.id, p.pid, t.thread, r.address, r.size, o.pool, s.stack_id, k.function, k.file, k.line, k.callstack,
  z.name AS zone,           -- the innermost
  r.zone_id,
  CAST(CASE WHEN t.process_id IN (SELECT id FROM processes WHERE EXISTS (
         SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = id)) THEN r.frame END AS INTEGER) AS frame,
  r.alloc_ns,
  r.free_ns,                -- NULL if it was never freed
  f.thread AS free_thread,
  CASE WHEN r.free_ns IS NOT NULL THEN NULL WHEN r.verdict = 2 THEN 'lost' WHEN r.verdict = 3 THEN 'indirect'
       WHEN r.verdict = 4 THEN 'unknown' WHEN r.verdict = 5 THEN 'contained'
       WHEN r.verdict = 6 OR p.leak_scan = 'done' THEN 'reachable' ELSE 'unknown' END AS kind, -- as in `leaks`
  s.tracked,                -- 1: a block of the program's own allocator
  z.path AS zone_path, t.name AS thread_name, r.thread_id,
  r.process_id,             -- its last holder, as is pid
  a.site_id, r.account_id,
  -- Subqueries, since a query that names none of these would still pay for joins.
  CAST(coalesce((SELECT c.callers FROM account_callers c WHERE c.account_id = r.account_id), k.callstack) AS TEXT)
    AS callers,             -- the whole stack
  (SELECT c.callers_id FROM account_callers c WHERE c.account_id = r.account_id) AS callers_id,
  (SELECT name FROM zone_places WHERE id = r.free_place_id) AS free_zone, r.free_zone_id,
  CAST(CASE WHEN f.process_id IN (SELECT id FROM processes WHERE EXISTS (
         SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = id))
       THEN r.free_frame_plus_1 - 1 END AS INTEGER) AS free_frame,
  (SELECT function FROM stacks WHERE id = (SELECT stack_id FROM free_stacks WHERE callers_id = r.free_callers_id))
    AS free_function,       -- this and the next need --free-stacks
  (SELECT callstack FROM stacks WHERE id = (SELECT stack_id FROM free_stacks WHERE callers_id = r.free_callers_id))
    AS free_callstack,
  r.free_callers_id, r.free_place_id
FROM allocation_rows r LEFT JOIN account_rows a ON a.id = r.account_id LEFT JOIN site_totals s ON s.id = a.site_id
LEFT JOIN pool_totals o ON o.id = s.pool_id LEFT JOIN stacks k ON k.id = s.stack_id
LEFT JOIN zone_places z ON z.id = a.place_id LEFT JOIN threads t ON t.id = r.thread_id
LEFT JOIN processes p ON p.id = r.process_id LEFT JOIN threads f ON f.id = r.free_thread_id;

CREATE VIEW live_allocations AS SELECT -- The allocations that were never freed.
  * FROM allocations WHERE free_ns IS NULL;

CREATE VIEW zones AS SELECT -- One row for each time that a zone was entered.
  r.id, r.parent_id, CAST(coalesce(r.name, z.name) AS TEXT) AS name, t.thread,
  CAST(CASE WHEN t.process_id IN (SELECT id FROM processes WHERE EXISTS (
         SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = id)) THEN r.frame END AS INTEGER) AS frame,
  r.start_ns,
  CAST(CASE WHEN NOT r.flags & 1 THEN r.duration_ns END AS INTEGER) AS duration_ns, -- NULL if it never ended
  CAST(CASE WHEN NOT r.flags & 1 THEN r.self_ns END AS INTEGER) AS self_ns,
  r.alloc_count,            -- made while it was the innermost zone
  r.alloc_bytes,
  CAST(r.start_ns + r.duration_ns AS INTEGER) AS end_ns, -- if it never ended, the end of its thread
  CAST(r.flags & 1 AS INTEGER) AS open, z.path, r.depth, r.text,
  CAST(CASE WHEN r.flags & 2 THEN r.value END AS INTEGER) AS value,
  CAST(coalesce(r.color, z.color) AS INTEGER) AS color,
  p.pid, t.name AS thread_name, z.thread_id, t.process_id, r.place_id,
  r.suspended_ns,           -- the part of it in which its fiber, or its thread's own stack, did not run
  CAST(CASE WHEN NOT r.flags & 1 THEN r.duration_ns - r.suspended_ns END AS INTEGER) AS running_ns,
  CAST(coalesce(r.fiber, (SELECT name FROM fibers WHERE id = r.fiber_id)) AS TEXT) AS fiber,
  r.fiber_id,
  CAST(r.flags & 4 > 0 AS INTEGER) AS cut -- 1: it was ended with a zone around it, and not by its own end
FROM zone_rows r LEFT JOIN zone_places z ON z.id = r.place_id LEFT JOIN threads t ON t.id = z.thread_id
LEFT JOIN processes p ON p.id = t.process_id WHERE r.place_id > 0;
