CREATE TEMP VIEW pool_totals AS SELECT *, live_bytes AS unfreed_bytes, live_count AS unfreed_count
FROM main.pool_totals;

CREATE TEMP VIEW site_totals AS SELECT *, live_bytes AS unfreed_bytes, live_count AS unfreed_count,
  0 AS contained_bytes, 0 AS contained_count
FROM main.site_totals;

-- Its accounts have only these figures, and lost_bytes includes the indirect ones.
CREATE TEMP VIEW accounts AS SELECT id, site_id, exact_stack_id, place_id,
  NULL AS callers_id, NULL AS entry_point, NULL AS rule_callers_id, NULL AS default_pool,
  live_bytes, live_count, live_bytes AS unfreed_bytes, live_count AS unfreed_count, total_bytes, total_count,
  0 AS temporary_count, 0 AS realloc_count, 0 AS realloc_bytes, lost_bytes, 0 AS lost_count,
  0 AS indirect_bytes, 0 AS indirect_count, 0 AS contained_bytes, 0 AS contained_count,
  0 AS reachable_bytes, 0 AS reachable_count, 0 AS held_bytes, 0 AS changed_ns,
  0 AS saved_at_peak, 0 AS saved_at_pool_peak
FROM main.accounts;

CREATE TEMP VIEW account_rows AS SELECT * FROM accounts;

-- So this has one row for each site, whose frames are all that is known of its callers.
CREATE TEMP VIEW site_callers AS SELECT NULL AS account_id, id AS site_id, pool_id, stack_id, tracked,
  NULL AS callers_id, NULL AS entry_point,
  live_bytes, live_count, unfreed_bytes, unfreed_count, total_bytes, total_count,
  temporary_count, realloc_count, realloc_bytes, lost_bytes, lost_count,
  indirect_bytes, indirect_count, contained_bytes, contained_count, reachable_bytes, reachable_count,
  held_bytes, changed_ns, saved_at_peak, saved_at_pool_peak
FROM site_totals;
