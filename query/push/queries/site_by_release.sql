-- Which release raised a site? Put its key in the place of STACK_KEY.
-- A release that is not listed did not have the site. Runs differ in age, so compare the gain in an hour too.
SELECT program, release, build_id, min(run_began) AS first_seen, uniqExact(host) AS hosts,
       medianExact(last_held) AS median_bytes, round(medianExact(hourly_gain)) AS median_gain_per_hour
FROM (
  SELECT program, release, build_id, host, run, min(time) AS run_began, argMax(held, time) AS last_held,
         (argMax(held, time) - argMin(held, time)) * 3600 / greatest(max(time) - min(time), 1) AS hourly_gain
  FROM (
    SELECT program, label_values[indexOf(label_keys, 'release')] AS release, build_id, host, run, time,
           sum(live_bytes) AS held
    FROM memprof.sites FINAL
    WHERE stack_key = 'STACK_KEY' AND time > now() - 30 * 86400
    GROUP BY program, release, build_id, host, run, time)
  GROUP BY program, release, build_id, host, run)
GROUP BY program, release, build_id
ORDER BY program, first_seen, release
