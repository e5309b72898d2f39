CREATE TEMP VIEW mapping_totals AS SELECT *, NULL AS callers_id,
  peak_bytes AS site_peak_bytes, peak_resident_bytes AS site_peak_resident_bytes
FROM main.mapping_totals;

CREATE TEMP VIEW rss_points AS
SELECT *, 0 AS unseen_bytes, 0 AS static_arena_bytes, 0 AS unmeasured_bytes,
  NULL AS collector_bytes, NULL AS collector_peak_bytes FROM main.rss_points;
