CREATE TEMP VIEW cpu_ticks AS SELECT *, NULL AS callers_id FROM main.cpu_ticks;

CREATE TEMP VIEW cpu_totals AS SELECT *, NULL AS callers_id FROM main.cpu_totals;
