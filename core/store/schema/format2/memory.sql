CREATE TEMP VIEW mapping_totals AS SELECT *, NULL AS callers_id FROM main.mapping_totals;
