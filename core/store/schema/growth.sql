CREATE TABLE site_growth (  -- Read it through the view `growth`.
  site_id INTEGER PRIMARY KEY,
  trend TEXT,
  growth_per_s_bytes INTEGER,
  grown_bytes INTEGER,
  since_ns INTEGER,
  until_ns INTEGER
);

CREATE TABLE mapping_growth ( -- Read it through the view `growth`.
  mapping_id INTEGER PRIMARY KEY, -- one of the rows of mapping_totals that have this stack and kind
  trend TEXT,
  growth_per_s_bytes INTEGER,
  grown_bytes INTEGER,
  since_ns INTEGER,
  until_ns INTEGER
);

CREATE VIEW growth AS SELECT -- Sites whose live or mapped bytes keep rising, the worst first.
  g.pool,                   -- NULL for mappings
  g.trend,                  -- steady (through most of the run), doubling (one buffer) or recent (near its end)
  g.growth_per_s_bytes,     -- for each second in which the program was not idle
  g.grown_bytes,            -- gained from since_ns to until_ns, and not given back
  g.since_ns, g.live_bytes, g.live_count, g.stack_id, k.function, k.file, k.line, k.callstack, g.site_id, g.pool_id,
  g.kind,                   -- heap, tracked, or a kind of the view `mappings`
  g.until_ns, g.mapping_id
FROM (SELECT p.pool, trend, growth_per_s_bytes, grown_bytes, since_ns, s.live_bytes, s.live_count, s.stack_id,
             site_id, s.pool_id, CASE WHEN s.tracked THEN 'tracked' ELSE 'heap' END AS kind, until_ns,
             NULL AS mapping_id
        FROM site_growth JOIN site_totals s ON s.id = site_id JOIN pool_totals p ON p.id = s.pool_id
      UNION ALL SELECT NULL, trend, growth_per_s_bytes, grown_bytes, since_ns, l.live_bytes, NULL, stack_id,
             NULL, NULL, kind, until_ns, mapping_id
        FROM mapping_growth JOIN mapping_totals m ON m.id = mapping_id
        JOIN (SELECT stack_id, kind, sum(t.live_bytes * is_live) AS live_bytes FROM mapping_totals t
                JOIN processes p ON p.id = process_id GROUP BY stack_id, kind) l USING (stack_id, kind)) g
JOIN stacks k ON k.id = g.stack_id
ORDER BY g.trend = 'recent', g.growth_per_s_bytes DESC, g.stack_id, g.pool_id, g.kind;
