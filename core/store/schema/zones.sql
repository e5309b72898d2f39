CREATE TABLE zone_places (  -- One row for each thread and node of its zone tree.
  id INTEGER PRIMARY KEY,
  parent_id INTEGER,
  thread_id INTEGER,
  name TEXT,
  path TEXT,                -- names from the root, joined by /
  depth INTEGER,            -- 0 at the root
  recursive INTEGER,        -- 1: an ancestor has the same name, function, file and line
  function TEXT,
  file TEXT,
  line INTEGER,
  color INTEGER,            -- 0xRRGGBB; NULL when the program gave none
  calls INTEGER,
  open_calls INTEGER,       -- calls that never ended; their time counts up to the end of their thread
  total_ns INTEGER,
  self_ns INTEGER,
  min_ns INTEGER,
  max_ns INTEGER,
  alloc_count INTEGER,      -- made while this was the innermost zone
  alloc_bytes INTEGER,
  live_bytes INTEGER,       -- this and the next are of those blocks
  unfreed_bytes INTEGER,
  path_id INTEGER,          -- the first node, on any thread, that the same chain of zones led to
  is_final INTEGER DEFAULT 0, -- 1: its thread has ended, and neither it nor its accounts will change
  suspended_ns INTEGER DEFAULT 0, -- the part of total_ns in which the zone's fiber or thread ran something else
  declared_name TEXT,       -- the name in the source; NULL unless ZoneName gave these calls another
  declared_path TEXT,       -- the path of such names; NULL where it would be `path`
  has_renamed_calls INTEGER DEFAULT 0 -- 1: calls began here that count under another name
);

CREATE TABLE fibers (       -- One row for each track that zones of fibers lie on.
  id INTEGER PRIMARY KEY,
  process_id INTEGER,
  name TEXT,                -- the program's, or `fiber N` if it is shared
  shared INTEGER,           -- 1: fibers use it one after another
  depth INTEGER             -- of its deepest zone
);

CREATE TABLE zone_buckets ( -- Zone durations for percentiles, 32 buckets to each power of two.
  place_id INTEGER,
  min_ns INTEGER,
  count INTEGER,
  PRIMARY KEY (place_id, min_ns)
) WITHOUT ROWID;

CREATE VIEW zone_stats AS SELECT -- One row for each node of the zone tree, over all threads.
  name, path, sum(calls) AS calls, sum(total_ns) AS total_ns,
  sum(self_ns) AS self_ns,  -- running_ns less the time in zones inside it
  sum(alloc_count) AS alloc_count, sum(alloc_bytes) AS alloc_bytes, sum(live_bytes) AS live_bytes,
  depth, min(min_ns) AS min_ns, max(max_ns) AS max_ns, sum(open_calls) AS open_calls,
  function, file, line,     -- these tell zones of one name apart
  sum(unfreed_bytes) AS unfreed_bytes,
  path_id,                  -- unique, unlike `path`: join with zone_percentiles and zone_places on it
  sum(suspended_ns) AS suspended_ns, -- the part of total_ns in which its fiber or thread ran something else
  sum(total_ns - suspended_ns) AS running_ns,
  ifnull(declared_name, name) AS declared_name, -- this and the next are as in the source, before any ZoneName
  ifnull(declared_path, path) AS declared_path
FROM zone_places WHERE calls OR alloc_count OR NOT has_renamed_calls GROUP BY path_id ORDER BY path, path_id;

CREATE VIEW zone_totals AS SELECT -- One row for each name, function, file and line. Time under recursion counts once.
  name, sum(calls) AS calls, sum(CASE WHEN recursive THEN 0 ELSE total_ns END) AS total_ns,
  sum(self_ns) AS self_ns, sum(alloc_count) AS alloc_count, sum(alloc_bytes) AS alloc_bytes,
  sum(live_bytes) AS live_bytes, function, file, line, sum(unfreed_bytes) AS unfreed_bytes,
  sum(CASE WHEN recursive THEN 0 ELSE suspended_ns END) AS suspended_ns,
  sum(CASE WHEN recursive THEN 0 ELSE total_ns - suspended_ns END) AS running_ns,
  ifnull(declared_name, name) AS declared_name
FROM zone_places WHERE calls OR alloc_count OR NOT has_renamed_calls GROUP BY name, function, file, line;

CREATE VIEW zone_percentiles AS SELECT -- Durations at each node of the zone tree, up to 3% low.
  path, min(CASE WHEN share >= 0.5 THEN min_ns END) AS p50_ns,
  min(CASE WHEN share >= 0.9 THEN min_ns END) AS p90_ns, min(CASE WHEN share >= 0.99 THEN min_ns END) AS p99_ns,
  name, function, file, line, path_id
FROM (SELECT z.path, z.name, z.function, z.file, z.line, z.path_id, b.min_ns,
             1.0 * sum(b.count) OVER (PARTITION BY z.path_id ORDER BY b.min_ns)
             / sum(b.count) OVER (PARTITION BY z.path_id) AS share
      FROM zone_buckets b JOIN zone_places z ON z.id = b.place_id) GROUP BY path_id ORDER BY path, path_id;
