CREATE TEMP VIEW capture_info AS SELECT *, 0 AS callers, 0 AS free_stacks, NULL AS skip, NULL AS pool_rules,
  NULL AS program, NULL AS attached_after_ns, NULL AS attached_bytes
FROM main.capture_info;

-- Format 2 counted what every process left as live, and its sites do not say which process that was.
CREATE TEMP VIEW processes AS SELECT *, live_bytes AS unfreed_bytes,
  (SELECT count(*) FROM live_allocations
   WHERE process_id = p.id AND NOT tracked AND alloc_ns BETWEEN p.start_ns AND coalesce(p.end_ns, 9e18))
  * (SELECT 1 FROM main.capture_info WHERE sample_bytes IS NULL) AS unfreed_count,
  NULL AS executable, 1 AS is_live, NULL AS folded_count
FROM main.processes p;

CREATE TEMP VIEW threads AS SELECT *, NULL AS end_ns, NULL AS folded_count FROM main.threads;

CREATE TEMP VIEW problem_counts AS SELECT *, NULL AS callers_id FROM main.problem_counts;
