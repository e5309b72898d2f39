-- Adds up the rows that choose_folded.sql has grouped. A peak is that of the largest member.

UPDATE processes SET
  (pid, parent_pid, command, start_ns, end_ns, peak_bytes, total_bytes, total_count, unfreed_bytes, unfreed_count,
   folded_count) =
  (NULL, g.parent_pid, g.command, g.start_ns, g.end_ns, g.peak_bytes, g.total_bytes, g.total_count, g.unfreed_bytes,
   g.unfreed_count, g.folded_count)
FROM (SELECT into_id, iif(min(ifnull(parent_pid, 0)) = max(parent_pid), max(parent_pid), NULL) AS parent_pid,
             iif(min(command) = max(command), max(command), ifnull(executable, min(command))) AS command,
             min(start_ns) AS start_ns, max(end_ns) AS end_ns, max(peak_bytes) AS peak_bytes,
             sum(total_bytes) AS total_bytes, sum(total_count) AS total_count, sum(unfreed_bytes) AS unfreed_bytes,
             sum(unfreed_count) AS unfreed_count, sum(ifnull(folded_count, 1)) AS folded_count
      FROM process_map JOIN processes USING (id) GROUP BY into_id) g WHERE id = into_id;
DELETE FROM processes WHERE id IN (SELECT id FROM process_map WHERE id <> into_id);
DELETE FROM rss_points WHERE process_id IN (SELECT id FROM process_map);
DELETE FROM fibers WHERE process_id IN (SELECT id FROM process_map);
DELETE FROM all_frames WHERE process_id IN (SELECT id FROM process_map);
DELETE FROM frame_sources WHERE process_id IN (SELECT id FROM process_map);
UPDATE threads SET process_id = into_id FROM process_map m WHERE m.id = process_id;
UPDATE gpu_contexts SET process_id = into_id FROM process_map m WHERE m.id = process_id;
UPDATE built_in_suppressions SET process_id = into_id FROM process_map m WHERE m.id = process_id;
DELETE FROM built_in_suppressions
WHERE rowid NOT IN (SELECT min(rowid) FROM built_in_suppressions GROUP BY process_id, text);

UPDATE mapping_totals SET
  (process_id, live_bytes, resident_bytes, peak_bytes, peak_resident_bytes, total_bytes, total_count, site_peak_bytes,
   site_peak_resident_bytes) =
  (g.process_id, g.live_bytes, g.resident_bytes, g.peak_bytes, g.peak_resident_bytes, g.total_bytes, g.total_count,
   g.site_peak_bytes, g.site_peak_resident_bytes)
FROM (SELECT m.into_id, p.into_id AS process_id, sum(live_bytes) AS live_bytes, sum(resident_bytes) AS resident_bytes,
             max(peak_bytes) AS peak_bytes, max(peak_resident_bytes) AS peak_resident_bytes,
             sum(total_bytes) AS total_bytes, sum(total_count) AS total_count, max(site_peak_bytes) AS site_peak_bytes,
             max(site_peak_resident_bytes) AS site_peak_resident_bytes
      FROM mapping_map m JOIN mapping_totals t USING (id) JOIN process_map p ON p.id = t.process_id
      GROUP BY m.into_id) g WHERE id = into_id;
DELETE FROM mapping_totals WHERE id IN (SELECT id FROM mapping_map WHERE id <> into_id);
DELETE FROM mapping_history WHERE mapping_id IN (SELECT id FROM mapping_map);

UPDATE threads SET (thread, name, start_ns, end_ns, folded_count) = (NULL, g.name, g.start_ns, g.end_ns, g.folded_count)
FROM (SELECT into_id, iif(min(ifnull(name, '')) = max(name), max(name), NULL) AS name, min(t.start_ns) AS start_ns,
             max(ifnull(t.end_ns, p.end_ns)) AS end_ns, sum(ifnull(t.folded_count, 1)) AS folded_count
      FROM thread_map JOIN threads t USING (id) LEFT JOIN processes p ON p.id = t.process_id
      GROUP BY into_id) g WHERE id = into_id;
DELETE FROM threads WHERE id IN (SELECT id FROM thread_map WHERE id <> into_id);

UPDATE zone_places SET
  (parent_id, thread_id, calls, open_calls, total_ns, self_ns, min_ns, max_ns, alloc_count, alloc_bytes, live_bytes,
   unfreed_bytes, suspended_ns) =
  (g.parent_id, g.thread_id, g.calls, g.open_calls, g.total_ns, g.self_ns, g.min_ns, g.max_ns, g.alloc_count,
   g.alloc_bytes, g.live_bytes, g.unfreed_bytes, g.suspended_ns)
FROM (SELECT m.into_id, parent.into_id AS parent_id, t.into_id AS thread_id, sum(calls) AS calls,
             sum(open_calls) AS open_calls, sum(total_ns) AS total_ns, sum(self_ns) AS self_ns, min(min_ns) AS min_ns,
             max(max_ns) AS max_ns, sum(alloc_count) AS alloc_count, sum(alloc_bytes) AS alloc_bytes,
             sum(live_bytes) AS live_bytes, sum(unfreed_bytes) AS unfreed_bytes, sum(suspended_ns) AS suspended_ns
      FROM place_map m JOIN zone_places z USING (id) JOIN thread_map t ON t.id = z.thread_id
      LEFT JOIN place_map parent ON parent.id = z.parent_id GROUP BY m.into_id) g WHERE id = into_id;
DELETE FROM zone_places WHERE id IN (SELECT id FROM place_map WHERE id <> into_id);
REPLACE INTO zone_buckets
SELECT into_id, min_ns, sum(count) FROM place_map JOIN zone_buckets ON place_id = id GROUP BY into_id, min_ns;
DELETE FROM zone_buckets WHERE place_id IN (SELECT id FROM place_map WHERE id <> into_id);

-- These accounts hold nothing any more. So one that has not changed since a peak had no share in it.
UPDATE account_rows SET
  (place_id, unfreed_bytes, unfreed_count, total_bytes, total_count, temporary_count, realloc_count, realloc_bytes,
   lost_bytes, lost_count, indirect_bytes, indirect_count, contained_bytes, contained_count, reachable_bytes,
   reachable_count, changed_ns, saved_at_peak, saved_at_pool_peak) =
  (g.place_id, g.unfreed_bytes, g.unfreed_count, g.total_bytes, g.total_count, g.temporary_count, g.realloc_count,
   g.realloc_bytes, g.lost_bytes, g.lost_count, g.indirect_bytes, g.indirect_count, g.contained_bytes,
   g.contained_count, g.reachable_bytes, g.reachable_count, g.changed_ns, g.saved_at_peak, g.saved_at_pool_peak)
FROM (SELECT m.into_id, z.into_id AS place_id, sum(a.unfreed_bytes) AS unfreed_bytes,
             sum(a.unfreed_count) AS unfreed_count, sum(a.total_bytes) AS total_bytes,
             sum(a.total_count) AS total_count, sum(a.temporary_count) AS temporary_count,
             sum(a.realloc_count) AS realloc_count, sum(a.realloc_bytes) AS realloc_bytes,
             sum(a.lost_bytes) AS lost_bytes, sum(a.lost_count) AS lost_count, sum(a.indirect_bytes) AS indirect_bytes,
             sum(a.indirect_count) AS indirect_count, sum(a.contained_bytes) AS contained_bytes,
             sum(a.contained_count) AS contained_count, sum(a.reachable_bytes) AS reachable_bytes,
             sum(a.reachable_count) AS reachable_count, max(a.changed_ns) AS changed_ns,
             sum(iif(a.changed_ns <= heap.peak_ns, 0, a.saved_at_peak)) AS saved_at_peak,
             sum(iif(a.changed_ns <= pool.peak_ns, 0, a.saved_at_pool_peak)) AS saved_at_pool_peak
      FROM account_map m JOIN account_rows a USING (id) JOIN place_map z ON z.id = a.place_id
      LEFT JOIN site_totals s ON s.id = a.site_id LEFT JOIN peak_moments pool ON pool.pool_id = s.pool_id
      LEFT JOIN peak_moments heap ON heap.pool_id = 0 GROUP BY m.into_id) g WHERE id = into_id;
DELETE FROM account_rows WHERE id IN (SELECT id FROM account_map WHERE id <> into_id);

REPLACE INTO problem_counts (id, kind, count, detail, time_ns)
SELECT -3, 'folded', 1,
  printf('for --keep or --max-size, %d ended threads and %d ended processes were added up in rows without a thread id'
         || ' or pid, and lost their history of resident memory; totals are exact', threads, processes),
  (SELECT time_ns FROM fold_horizon)
FROM (SELECT (SELECT total(folded_count) FROM threads) AS threads,
             (SELECT total(folded_count) FROM processes) AS processes) WHERE threads + processes > 0;
INSERT INTO problem_counts (id, kind, count, detail, time_ns)
SELECT -4, 'dropped_snapshots', count(*), 'for --keep or --max-size, old snapshots were dropped',
  (SELECT time_ns FROM fold_horizon) FROM old_snapshots HAVING count(*)
ON CONFLICT DO UPDATE SET count = count + excluded.count;

DROP TABLE fold_horizon;
DROP TABLE heirs;
DROP TABLE old_snapshots;
DROP TABLE kept_threads;
DROP TABLE process_map;
DROP TABLE thread_map;
DROP TABLE place_map;
DROP TABLE account_map;
DROP TABLE mapping_map;
