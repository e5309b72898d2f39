-- Which site grew the most across the fleet in the last day?
SELECT program, pool, stack_key, any(run_function) AS site_function, uniqExact(host) AS hosts,
       uniqExactIf(host, gain > 0) AS growing_hosts, sum(gain) AS grown_bytes
FROM (
  SELECT program, pool, stack_key, host, run, any(reading_function) AS run_function,
         argMax(held, time) - argMin(held, time) AS gain
  FROM (
    SELECT program, pool, stack_key, host, run, time, any(function) AS reading_function, sum(live_bytes) AS held
    FROM memprof.sites FINAL
    WHERE time > now() - 86400
    GROUP BY program, pool, stack_key, host, run, time)
  GROUP BY program, pool, stack_key, host, run)
GROUP BY program, pool, stack_key
HAVING grown_bytes > 0
ORDER BY grown_bytes DESC
LIMIT 20
