CREATE TABLE site_growth (  -- Read it through the view `growth`.
  site_id INTEGER PRIMARY KEY,
  trend TEXT,
  growth_per_s_bytes INTEGER,
  grown_bytes INTEGER,
  since_ns INTEGER
);

CREATE VIEW growth AS SELECT -- Sites whose live bytes keep rising, the worst first.
  p.pool,
  g.trend,                  -- steady (through most of the run) or recent (in its last third)
  g.growth_per_s_bytes,     -- for each second in which the program was not idle
  g.grown_bytes,            -- gained since since_ns, and not given back
  g.since_ns, s.live_bytes, s.live_count, s.stack_id, k.function, k.file, k.line, k.callstack, g.site_id, s.pool_id
FROM site_growth g JOIN site_totals s ON s.id = g.site_id JOIN pool_totals p ON p.id = s.pool_id
JOIN stacks k ON k.id = s.stack_id ORDER BY g.trend = 'recent', g.growth_per_s_bytes DESC, g.site_id;
