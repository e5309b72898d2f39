UPDATE main.holder_nodes SET name = with_names(name, snapshot_id, parent_id) WHERE name GLOB '*+0x*';

-- A parent's id is below its children's, so this ends even in a damaged capture.
CREATE TEMP TABLE holder_steps AS SELECT snapshot_id, id, parent_id, iif(kind = 'member', '', ' ') || name AS step
FROM main.holder_nodes WHERE parent_id < id;
CREATE INDEX temp.steps_by_parent ON holder_steps (snapshot_id, parent_id);
WITH RECURSIVE paths (snapshot_id, id, path) AS (
  SELECT snapshot_id, id, name FROM main.holder_nodes WHERE parent_id IS NULL
  UNION ALL SELECT s.snapshot_id, s.id, p.path || s.step
  FROM paths p JOIN holder_steps s ON s.snapshot_id = p.snapshot_id AND s.parent_id = p.id)
UPDATE main.holder_nodes SET path = p.path FROM paths p
WHERE p.snapshot_id = holder_nodes.snapshot_id AND p.id = holder_nodes.id AND p.path IS NOT holder_nodes.path;

DELETE FROM main.graph_chunks WHERE (snapshot_id, field) IN (SELECT snapshot_id, field FROM named.graph_chunks);
INSERT INTO main.graph_chunks SELECT * FROM named.graph_chunks;
