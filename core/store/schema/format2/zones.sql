-- Format 2 knew a zone by its name alone. A chain lists the zones from the root, each by the first id with its name,
-- function, file and line. Only a query that reads path_id pays for the walk over the tree.
CREATE TEMP VIEW zone_places AS
WITH RECURSIVE
  identities AS MATERIALIZED (SELECT id, parent_id, min(id) OVER (PARTITION BY name, function, file, line) AS zone
                              FROM main.zone_places),
  chains(id, chain) AS (SELECT id, zone || '' FROM identities WHERE parent_id IS NULL
                        UNION ALL SELECT i.id, c.chain || ' ' || i.zone
                        FROM chains c JOIN identities i ON i.parent_id = c.id AND i.id > c.id),
  paths AS MATERIALIZED (SELECT id, min(id) OVER (PARTITION BY chain) AS path_id FROM chains)
SELECT id, parent_id, thread_id, name, path, depth,
  recursive AND EXISTS (
      WITH RECURSIVE outer_zones(id) AS (SELECT z.parent_id UNION SELECT a.parent_id
                                         FROM outer_zones o JOIN main.zone_places a ON a.id = o.id)
      SELECT 1 FROM outer_zones o CROSS JOIN main.zone_places a ON a.id = o.id
      WHERE (a.name, a.function, a.file, a.line) IS (z.name, z.function, z.file, z.line)) AS recursive,
  function, file, line, color, calls, open_calls, total_ns, self_ns, min_ns, max_ns, alloc_count, alloc_bytes,
  live_bytes, live_bytes AS unfreed_bytes, (SELECT path_id FROM paths p WHERE p.id = z.id) AS path_id,
  0 AS is_final, 0 AS suspended_ns, NULL AS declared_name, NULL AS declared_path, 0 AS has_renamed_calls
FROM main.zone_places z;
