-- A table, because path_id and `recursive` need a walk over the whole zone tree. A zone site is a name at a
-- place in the source, and a chain lists the sites from the root.
CREATE TEMP TABLE zone_chains (id INTEGER PRIMARY KEY, path_id INTEGER, recursive INTEGER);
INSERT INTO zone_chains
WITH RECURSIVE
  sited AS MATERIALIZED (
    SELECT id, parent_id, dense_rank() OVER (ORDER BY name, function, file, line) || '/' AS site
    FROM main.zone_places),
  walk(id, chain, recursive) AS (
    SELECT id, '/' || site, 0 FROM sited WHERE parent_id IS NULL
    UNION ALL SELECT s.id, w.chain || s.site, instr(w.chain, '/' || s.site) > 0
    FROM walk w JOIN sited s ON s.parent_id = w.id)
SELECT id, min(id) OVER (PARTITION BY chain), recursive FROM walk;

CREATE TEMP VIEW zone_places AS SELECT id, parent_id, thread_id, name, path, depth,
  (SELECT c.recursive FROM zone_chains c WHERE c.id = z.id) AS recursive,
  function, file, line, color, calls, open_calls, total_ns, self_ns, min_ns, max_ns, alloc_count, alloc_bytes,
  live_bytes, live_bytes AS unfreed_bytes, (SELECT c.path_id FROM zone_chains c WHERE c.id = z.id) AS path_id
FROM main.zone_places z;
