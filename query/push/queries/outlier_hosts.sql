-- Which host holds the most beyond the median of the same program and pool, in the last hour's readings?
SELECT outlier AS host, program, pool, outlier_bytes AS live_bytes, median_bytes,
       outlier_bytes - median_bytes AS excess_bytes
FROM (
  SELECT program, pool, groupArray(host) AS all_hosts, groupArray(held) AS all_bytes, medianExact(held) AS median_bytes
  FROM (
    SELECT program, pool, host, run, argMax(live_bytes, time) AS held
    FROM memprof.pools FINAL
    WHERE time > now() - 3600
    GROUP BY program, pool, host, run)
  GROUP BY program, pool)
ARRAY JOIN all_hosts AS outlier, all_bytes AS outlier_bytes
WHERE excess_bytes > 0
ORDER BY excess_bytes DESC
LIMIT 20
