-- For the sqlite3 shell, on an empty capture: prints what follows schema/format2/*.sql when a capture of
-- format 2 is opened. A file's own views see only its own tables, so every view is made again as a temporary
-- one. Tables that format 2 lacks are empty. Whatever those scripts have defined is left as it is.
SELECT 'CREATE TEMP VIEW IF NOT EXISTS' || substr(sql, length('CREATE VIEW ')) || ';'
FROM sqlite_schema WHERE type = 'view'
AND name NOT IN ('allocations', 'live_allocations', 'zones', 'heap_edges');

SELECT 'CREATE TEMP TABLE IF NOT EXISTS' || substr(sql, length('CREATE TABLE ')) || ';'
FROM sqlite_schema WHERE type = 'table' AND name NOT IN (
  'all_frames', 'allocation_chunks', 'capture_info', 'change_chunks', 'cpu_ticks', 'cpu_totals',
  'embedded_files', 'gpu_contexts', 'gpu_zone_times', 'mapping_totals', 'messages', 'modules',
  'peak_moments', 'plots', 'pool_intervals', 'pool_totals', 'problem_counts', 'processes', 'rss_points',
  'site_growth', 'site_totals', 'size_buckets', 'threads', 'zone_buckets', 'zone_chunks',
  'zone_places');
