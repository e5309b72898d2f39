CREATE TEMP VIEW IF NOT EXISTS block_rounding AS SELECT -- One row for each allocation.
  b.id, b.site_id, b.size,
  usable_size(CASE WHEN NOT b.tracked THEN p.allocator END, b.size, b.address,
              (SELECT entry_point FROM accounts WHERE id = b.account_id), b.pool) AS usable_size, -- NULL: unknown
  iif(b.tracked, 1, sampled_count((SELECT sample_bytes FROM capture_info), b.id, b.size))
    AS count,               -- the blocks that it stands for under --sample
  b.free_ns IS NULL AND p.is_live AS is_live
FROM allocations b LEFT JOIN processes p ON p.id = b.process_id;

CREATE TEMP VIEW IF NOT EXISTS rounding AS SELECT -- What the allocator's size classes add to each site. NULL: unknown.
  s.pool,
  CASE WHEN c.dropped_before_ns IS NULL THEN r.total END AS rounding_bytes, -- of all its allocations
  CASE WHEN r.total NOT NULL AND c.peak_ns >= ifnull(c.dropped_before_ns, 0) THEN ifnull(r.peak, 0) END
    AS peak_rounding_bytes, -- of its blocks at capture.peak_ns
  CASE WHEN r.total NOT NULL THEN ifnull(r.live, 0) END AS live_rounding_bytes,
  r.unknown_count,          -- allocations whose class is not known, and which those figures leave out
  s.total_count, s.total_bytes, s.stack_id, s.function, s.file, s.line, s.callstack, s.site_id
FROM (SELECT site_id, sum(total) AS total, sum(peak) AS peak, sum(live) AS live, sum(unknown) AS unknown_count
      FROM (SELECT site_id, bytes AS total, NULL AS peak, bytes * is_live AS live, iif(bytes IS NULL, count, 0) AS unknown
            FROM (SELECT site_id, (usable_size - size) * count AS bytes, count, is_live FROM block_rounding LIMIT -1)
            UNION ALL SELECT h.site_id, NULL,
              (SELECT (usable_size - size) * count FROM block_rounding WHERE id = h.id), NULL, 0
            FROM live_at((SELECT peak_ns FROM capture)) h)
      GROUP BY site_id) r
JOIN sites s USING (site_id), capture c;
