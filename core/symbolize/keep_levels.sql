-- Without all events nothing can be replayed. This fills `named` with the levels that follow from those in the
-- capture, and with NULL for the rest.

-- The accounts were numbered without the gaps that folding left. Two steps, since the id is a key.
UPDATE named.account_rows SET id = -o.id
FROM (SELECT id, row_number() OVER (ORDER BY id) AS position FROM main.account_rows) o WHERE position = account_rows.id;
UPDATE named.account_rows SET id = -id;

CREATE TEMP TABLE site_pairs AS
SELECT DISTINCT o.site_id AS old_id, n.site_id AS new_id, os.pool_id AS old_pool_id, ns.pool_id AS new_pool_id
FROM main.account_rows o JOIN named.account_rows n USING (id)
JOIN main.site_totals os ON os.id = o.site_id JOIN named.site_totals ns ON ns.id = n.site_id;

CREATE TEMP TABLE same_sites AS SELECT old_id, new_id FROM site_pairs
WHERE old_id IN (SELECT old_id FROM site_pairs GROUP BY 1 HAVING count(*) = 1)
  AND new_id IN (SELECT new_id FROM site_pairs GROUP BY 1 HAVING count(*) = 1);

CREATE TEMP TABLE changed_pools AS
SELECT old_pool_id AS id FROM site_pairs WHERE old_pool_id != new_pool_id
UNION SELECT new_pool_id FROM site_pairs WHERE old_pool_id != new_pool_id;

-- A level that changed after every peak is read from its saved values.
UPDATE named.account_rows SET held_bytes = o.held_bytes, changed_ns = 9223372036854775807,
  saved_at_peak = iif(o.changed_ns <= heap.peak_ns, o.held_bytes, o.saved_at_peak),
  saved_at_pool_peak = iif(s.pool_id IN changed_pools, NULL,
                           iif(o.changed_ns <= pool.peak_ns, o.held_bytes, o.saved_at_pool_peak))
FROM main.account_rows o JOIN main.site_totals s ON s.id = o.site_id
LEFT JOIN main.peak_moments heap ON heap.pool_id = 0 LEFT JOIN main.peak_moments pool ON pool.pool_id = s.pool_id
WHERE o.id = account_rows.id;

UPDATE named.site_totals SET peak_bytes = NULL, held_bytes = a.held_bytes, changed_ns = a.changed_ns,
  saved_at_peak = a.saved_at_peak, saved_at_pool_peak = a.saved_at_pool_peak
FROM (SELECT site_id, sum(held_bytes) AS held_bytes, changed_ns, sum(saved_at_peak) AS saved_at_peak,
        sum(saved_at_pool_peak) AS saved_at_pool_peak
      FROM named.account_rows GROUP BY site_id) a
WHERE a.site_id = site_totals.id;

UPDATE named.site_totals
SET peak_bytes = o.peak_bytes, streak_first_frame = o.streak_first_frame, streak_last_frame = o.streak_last_frame
FROM same_sites JOIN main.site_totals o ON o.id = old_id WHERE new_id = site_totals.id;

-- A site's growth goes to its new sites by what each holds, or else has allocated. The fastest part gives the trend.
INSERT INTO named.site_growth
SELECT new_id, trend, rate, grown, since_ns, until_ns FROM (
  SELECT new_id, trend, CAST(round(sum(growth_per_s_bytes * share) OVER site) AS INTEGER) AS rate,
    CAST(round(sum(grown_bytes * share) OVER site) AS INTEGER) AS grown, min(since_ns) OVER site AS since_ns,
    max(until_ns) OVER site AS until_ns, row_number() OVER (site ORDER BY growth_per_s_bytes * share DESC) AS place
  FROM (SELECT o.site_id, n.site_id AS new_id,
          coalesce(total(o.unfreed_bytes) / sum(total(o.unfreed_bytes)) OVER (PARTITION BY o.site_id),
                   total(o.total_bytes) / sum(total(o.total_bytes)) OVER (PARTITION BY o.site_id)) AS share
        FROM main.account_rows o JOIN named.account_rows n USING (id)
        WHERE o.site_id IN (SELECT site_id FROM main.site_growth) GROUP BY 1, 2)
  JOIN main.site_growth USING (site_id) WHERE share > 0 WINDOW site AS (PARTITION BY new_id))
WHERE place = 1 AND grown > 0;

DELETE FROM named.pool_intervals;
INSERT INTO named.pool_intervals SELECT * FROM main.pool_intervals WHERE pool_id NOT IN changed_pools;
INSERT INTO named.size_buckets SELECT * FROM main.size_buckets WHERE pool_id NOT IN changed_pools;
INSERT INTO named.peak_moments SELECT * FROM main.peak_moments WHERE pool_id NOT IN changed_pools;
INSERT INTO named.peak_moments (pool_id) SELECT id FROM changed_pools;

INSERT INTO main.problem_counts (kind, count, detail, time_ns)
SELECT 'unknown_peaks', 1, 'memprof symbolize regrouped blocks whose events had been dropped, so the'
  || ' peak, timeline and sizes of some sites or pools are unknown, and their growth is an estimate', duration_ns
FROM main.capture_info
WHERE ((SELECT count(*) FROM same_sites) < (SELECT count(*) FROM site_pairs) OR EXISTS (SELECT 1 FROM changed_pools))
  AND NOT EXISTS (SELECT 1 FROM main.problem_counts WHERE kind = 'unknown_peaks');
