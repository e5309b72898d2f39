-- Fills the maps of folding.c. Each maps an id to the lowest of its group, whose row will stand for all.
-- temp.fold_horizon has the time, and temp.heirs the processes that hold another's blocks.

-- The first process stays, and of each executable the latest and the largest.
CREATE TEMP TABLE process_map (id INTEGER PRIMARY KEY, into_id INTEGER);
INSERT INTO process_map
SELECT id, min(id) OVER (PARTITION BY executable, allocator, ending, exit_code, signal, leak_scan)
FROM (SELECT *, max(end_ns) OVER same AS latest_ns,
             first_value(id) OVER (same ORDER BY folded_count NOT NULL, peak_bytes DESC, id) AS largest_id
      FROM processes WINDOW same AS (PARTITION BY executable))
WHERE end_ns < (SELECT time_ns FROM fold_horizon) AND end_ns < latest_ns AND id <> largest_id
  AND leak_scan NOT NULL AND NOT is_live AND pid IS NOT (SELECT pid FROM processes ORDER BY id LIMIT 1)
  AND id NOT IN heirs
  AND id NOT IN (SELECT process_id FROM peak_moments JOIN threads t ON t.id = thread_id);
DELETE FROM process_map WHERE id IN (SELECT into_id FROM process_map GROUP BY into_id HAVING count(*) = 1);

-- Of a process that stays, the first snapshot of each step stays too, its latest, and the latest that people took.
CREATE TEMP TABLE old_snapshots AS SELECT id FROM snapshots
WHERE process_id IN (SELECT id FROM process_map)
   OR time_ns < (SELECT time_ns FROM fold_horizon) AND id NOT IN (
        SELECT min(id) FROM snapshots WHERE skipped IS NULL
          GROUP BY process_id, time_ns / (SELECT step_ns FROM fold_horizon)
        UNION ALL SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY process_id ORDER BY id DESC) AS place
                                  FROM snapshots WHERE cause = 'command' AND skipped IS NULL)
          WHERE place <= (SELECT taken_count FROM fold_horizon)
        UNION ALL SELECT max(id) FROM snapshots WHERE skipped IS NULL GROUP BY process_id);
DELETE FROM snapshots WHERE id IN old_snapshots;
DELETE FROM snapshot_totals WHERE snapshot_id IN old_snapshots;
DELETE FROM holder_nodes WHERE snapshot_id IN old_snapshots;
DELETE FROM holder_accounts WHERE snapshot_id IN old_snapshots;
DELETE FROM holder_files WHERE snapshot_id IN old_snapshots;
DELETE FROM type_totals WHERE snapshot_id IN old_snapshots;
DELETE FROM graph_chunks WHERE snapshot_id IN old_snapshots;

-- A thread stays while the collector may write one of its zone nodes again, or a row names one by its id.
CREATE TEMP TABLE kept_threads AS
SELECT thread_id FROM zone_places WHERE NOT is_final OR id = path_id OR id IN (
  SELECT place_id FROM account_rows WHERE changed_ns >= (SELECT time_ns FROM fold_horizon) OR id IN (
    SELECT account_id FROM peak_moments UNION ALL SELECT account_id FROM snapshot_totals
    UNION ALL SELECT account_id FROM leak_groups UNION ALL SELECT account_id FROM leak_group_totals))
UNION SELECT thread_id FROM peak_moments WHERE thread_id NOT NULL;

CREATE TEMP TABLE thread_map (id INTEGER PRIMARY KEY, into_id INTEGER);
INSERT INTO thread_map
SELECT t.id, min(t.id) OVER (PARTITION BY coalesce(m.into_id, t.process_id))
FROM threads t LEFT JOIN process_map m ON m.id = t.process_id
WHERE (m.id NOT NULL OR t.end_ns < (SELECT time_ns FROM fold_horizon)) AND t.id NOT IN kept_threads;
DELETE FROM thread_map WHERE id IN (SELECT into_id FROM thread_map GROUP BY into_id HAVING count(*) = 1);

CREATE TEMP TABLE place_map (id INTEGER PRIMARY KEY, into_id INTEGER);
INSERT INTO place_map
SELECT z.id, min(z.id) OVER (PARTITION BY m.into_id, z.path_id)
FROM zone_places z JOIN thread_map m ON m.id = z.thread_id;

CREATE TEMP TABLE account_map (id INTEGER PRIMARY KEY, into_id INTEGER);
INSERT INTO account_map
SELECT a.id, min(a.id) OVER (PARTITION BY m.into_id, site_id, exact_stack_id, callers_id, entry_point,
                                          rule_callers_id, default_pool)
FROM account_rows a JOIN place_map m ON m.id = a.place_id;

CREATE TEMP TABLE mapping_map (id INTEGER PRIMARY KEY, into_id INTEGER);
INSERT INTO mapping_map
SELECT t.id, min(t.id) OVER (PARTITION BY m.into_id, stack_id, callers_id, kind)
FROM mapping_totals t JOIN process_map m ON m.id = t.process_id;
