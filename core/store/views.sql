CREATE VIEW stacks AS SELECT -- Call stacks. Of those that differ only in addresses, sites name the first.
  id,
  function,                 -- the first frame after allocator wrappers
  file, line,
  -- Innermost first: f (a.c:1) <- g (b.c:2)
  coalesce(text, (SELECT group_concat(l.text, ' <- ')
                  FROM json_each(locations) f CROSS JOIN locations l ON l.id = f.value)) AS callstack
FROM stack_rows;

CREATE VIEW stack_locations AS SELECT -- The frames of each stack, by id alone.
  s.id AS stack_id, f.key AS depth, f.value AS location_id
FROM stack_rows s CROSS JOIN json_each(s.locations) f;

CREATE VIEW capture AS SELECT -- The recording as a whole. Times everywhere are nanoseconds since it began.
  -- A running collector commits twice a second, so a long silence means that it was killed.
  CASE WHEN state = 'running' AND strftime('%s', 'now') - updated_unix > 30 THEN 'interrupted'
       ELSE state END AS state,
  command, duration_ns, lost_events,
  coalesce(p.peak_bytes, 0) AS peak_bytes, -- the most heap that all processes held at one time
  p.peak_ns, started_unix, depth, sample_bytes, cpu_hz, paused_ns, dropped_before_ns
FROM capture_info LEFT JOIN peak_moments p ON p.pool_id = 0;

CREATE VIEW pools AS SELECT -- One row for each pool.
  pool,
  live_bytes,               -- never freed, which includes what ended processes left
  live_count,
  coalesce(p.peak_bytes, 0) AS peak_bytes, -- the most held at one time
  total_bytes, total_count, p.peak_ns, id AS pool_id
FROM pool_totals LEFT JOIN peak_moments p ON p.pool_id = id;

CREATE VIEW sites AS SELECT -- One row for each pool and call stack.
  p.pool, s.live_bytes, s.live_count, s.peak_bytes, s.total_bytes, s.total_count,
  s.stack_id, k.function, k.file, k.line, k.callstack,
  -- Its share of capture.peak_bytes, to which tracked blocks add nothing.
  CASE WHEN s.tracked THEN 0
       WHEN s.changed_ns <= (SELECT peak_ns FROM peak_moments WHERE pool_id = 0) THEN s.held_bytes
       ELSE s.saved_at_peak END AS bytes_at_peak,
  -- Its share of its pool's peak_bytes.
  CASE WHEN s.changed_ns <= (SELECT peak_ns FROM peak_moments WHERE pool_id = s.pool_id) THEN s.held_bytes
       ELSE s.saved_at_pool_peak END AS bytes_at_pool_peak,
  s.temporary_count,        -- blocks freed before their thread allocated again
  s.realloc_count,          -- reallocs here that grew a block
  s.realloc_bytes,          -- the old sizes of those blocks: what a reserve would save copying
  s.tracked,                -- 1: blocks of the program's own allocator
  s.id AS site_id
FROM site_totals s JOIN pool_totals p ON p.id = s.pool_id JOIN stacks k ON k.id = s.stack_id;

CREATE VIEW leaks AS SELECT -- Blocks never freed, by pool, call stack and kind.
  p.pool,
  l.kind,                   -- lost, indirect (held only by lost blocks), reachable, or unknown (no scan ran)
  l.bytes, l.blocks, l.stack_id, k.function, k.file, k.line, k.callstack, l.id AS site_id
FROM (SELECT id, pool_id, stack_id, 'lost' AS kind, lost_bytes AS bytes, lost_count AS blocks
        FROM site_totals WHERE lost_count > 0
      UNION ALL SELECT id, pool_id, stack_id, 'indirect', indirect_bytes, indirect_count
        FROM site_totals WHERE indirect_count > 0
      UNION ALL SELECT id, pool_id, stack_id, 'reachable', reachable_bytes, reachable_count
        FROM site_totals WHERE reachable_count > 0
      UNION ALL SELECT id, pool_id, stack_id, 'unknown',
               live_bytes - lost_bytes - indirect_bytes - reachable_bytes,
               live_count - lost_count - indirect_count - reachable_count
        FROM site_totals WHERE live_count > lost_count + indirect_count + reachable_count) l
JOIN pool_totals p ON p.id = l.pool_id JOIN stacks k ON k.id = l.stack_id;

CREATE VIEW peaks AS SELECT -- The moment of each peak, and the allocation that set it.
  p.pool,                   -- NULL: the whole heap
  m.peak_bytes, m.peak_ns,
  CASE WHEN EXISTS (SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = t.process_id)
       THEN m.frame END AS frame,
  z.name AS zone, z.path AS zone_path, t.thread, m.allocation_id, m.size,
  s.stack_id, k.function, k.file, k.line, k.callstack, m.pool_id, m.thread_id, m.account_id
FROM peak_moments m LEFT JOIN pool_totals p ON p.id = m.pool_id LEFT JOIN threads t ON t.id = m.thread_id
LEFT JOIN accounts a ON a.id = m.account_id LEFT JOIN zone_places z ON z.id = a.place_id
LEFT JOIN site_totals s ON s.id = a.site_id LEFT JOIN stacks k ON k.id = s.stack_id;

CREATE VIEW temporaries AS SELECT -- Sites whose blocks are freed before their thread allocates again.
  pool, temporary_count, total_count, 1.0 * temporary_count / total_count AS share, total_bytes,
  stack_id, function, file, line, callstack
FROM sites WHERE temporary_count > 0;

CREATE VIEW realloc_chains AS SELECT -- Sites that grow blocks step by step, where a reserve would help.
  p.pool, s.realloc_count,
  s.realloc_bytes,          -- the old sizes of those blocks
  s.stack_id, k.function, k.file, k.line, k.callstack
FROM site_totals s JOIN pool_totals p ON p.id = s.pool_id JOIN stacks k ON k.id = s.stack_id
WHERE s.realloc_count > 0;

CREATE VIEW size_histogram AS SELECT -- Allocations by pool and size: 0, 1, 2-3, 4-7 and so on.
  p.pool, b.min_size, max(2 * b.min_size - 1, 0) AS max_size, b.count, b.bytes
FROM size_buckets b JOIN pool_totals p ON p.id = b.pool_id;

CREATE VIEW frame_streaks AS SELECT -- Each site's latest unbroken run of frames in which it allocated.
  p.pool, s.streak_first_frame AS first_frame, s.streak_last_frame AS last_frame, s.total_count, s.total_bytes,
  s.stack_id, k.function, k.file, k.line, k.callstack
FROM site_totals s JOIN pool_totals p ON p.id = s.pool_id JOIN stacks k ON k.id = s.stack_id
WHERE s.streak_last_frame IS NOT NULL;

CREATE VIEW stack_frames AS SELECT -- One row for each frame of a stack.
  f.stack_id,
  f.depth,                  -- 0 is the innermost
  l.function, l.file, l.line, m.name AS module,
  l.inlined,                -- 1: inlined into the next frame
  l.address, l.module_id
FROM stack_locations f JOIN locations l ON l.id = f.location_id LEFT JOIN modules m ON m.id = l.module_id;

CREATE VIEW timeline AS SELECT -- One row for each interval and pool. Intervals widen as the run grows.
  i.time_ns,                -- the end of the interval
  p.pool,
  i.live_bytes,             -- held by running processes at its end
  i.peak_bytes              -- the most held during it
FROM pool_intervals i JOIN pool_totals p ON p.id = i.pool_id;

CREATE VIEW heap_timeline AS SELECT -- As `timeline`, for the whole heap.
  time_ns, live_bytes, peak_bytes
FROM pool_intervals WHERE pool_id = 0;

CREATE VIEW zone_stats AS SELECT -- One row for each place in the zone tree, over all threads.
  name, path, sum(calls) AS calls, sum(total_ns) AS total_ns,
  sum(self_ns) AS self_ns,  -- total_ns less the time in zones inside it
  sum(alloc_count) AS alloc_count, sum(alloc_bytes) AS alloc_bytes, sum(live_bytes) AS live_bytes,
  depth, min(min_ns) AS min_ns, max(max_ns) AS max_ns, sum(open_calls) AS open_calls
FROM zone_places GROUP BY path, depth, name;

CREATE VIEW zone_totals AS SELECT -- One row for each zone name. Time under recursion counts once.
  name, sum(calls) AS calls, sum(CASE WHEN recursive THEN 0 ELSE total_ns END) AS total_ns,
  sum(self_ns) AS self_ns, sum(alloc_count) AS alloc_count, sum(alloc_bytes) AS alloc_bytes,
  sum(live_bytes) AS live_bytes
FROM zone_places GROUP BY name;

CREATE VIEW zone_percentiles AS SELECT -- Durations at each place in the zone tree, up to 3% low.
  path, min(CASE WHEN share >= 0.5 THEN min_ns END) AS p50_ns,
  min(CASE WHEN share >= 0.9 THEN min_ns END) AS p90_ns, min(CASE WHEN share >= 0.99 THEN min_ns END) AS p99_ns
FROM (SELECT z.path, b.min_ns, 1.0 * sum(b.count) OVER (PARTITION BY z.path ORDER BY b.min_ns)
                               / sum(b.count) OVER (PARTITION BY z.path) AS share
      FROM zone_buckets b JOIN zone_places z ON z.id = b.place_id) GROUP BY path;

CREATE VIEW frames AS SELECT -- One row for each finished frame of the main frame set.
  f.frame, f.start_ns, f.duration_ns, f.alloc_count, f.alloc_bytes, p.pid, f.process_id
FROM all_frames f JOIN processes p ON p.id = f.process_id WHERE frame_set = '';

CREATE VIEW gpu_zones AS SELECT -- One row for each GPU zone whose timestamps arrived.
  g.id, g.parent_id, g.name, c.name AS context,
  t.thread,                 -- that issued it
  CASE WHEN EXISTS (SELECT 1 FROM all_frames WHERE frame_set = '' AND process_id = c.process_id)
       THEN g.frame END AS frame, -- in which it was issued
  g.start_ns,               -- when the GPU ran it, on the CPU's clock
  g.duration_ns,
  g.submit_ns,              -- when the program issued its start
  g.submit_end_ns,          -- and its end
  g.depth,                  -- 0 at the root
  g.color,                  -- 0xRRGGBB; NULL when the program gave none
  g.zone_id,                -- the CPU zone in which it was issued
  g.context_id, g.thread_id
FROM gpu_zone_times g LEFT JOIN gpu_contexts c ON c.id = g.context_id LEFT JOIN threads t ON t.id = g.thread_id;

CREATE VIEW problems AS SELECT -- Faults of the program, and whatever memprof could not see.
  p.kind, p.count,
  p.detail,                 -- about the first time it happened
  k.callstack, p.stack_id, p.time_ns
FROM problem_counts p LEFT JOIN stacks k ON k.id = p.stack_id;

CREATE VIEW cpu_samples AS SELECT -- One row for each CPU sample, taken with --cpu.
  s.time_ns, s.pid, s.thread, z.name AS zone, s.stack_id, k.function, k.file, k.line, k.callstack,
  z.path AS zone_path, t.name AS thread_name, s.thread_id, t.process_id, s.place_id
FROM cpu_ticks s JOIN stacks k ON k.id = s.stack_id LEFT JOIN threads t ON t.id = s.thread_id
LEFT JOIN zone_places z ON z.id = s.place_id WHERE s.samples > 0;

CREATE VIEW cpu_stacks AS SELECT -- CPU samples by stack. Each sampled instruction has a stack of its own.
  c.stack_id, c.samples,
  c.samples * (1000000000 / (SELECT cpu_hz FROM capture_info)) AS cpu_ns, -- the user time that they stand for
  k.function, k.file, k.line, k.callstack
FROM cpu_totals c JOIN stacks k ON k.id = c.stack_id WHERE c.samples > 0;

CREATE VIEW cpu_functions AS SELECT -- CPU samples by innermost function.
  function, sum(samples) AS samples,
  1.0 * sum(samples) / (SELECT sum(samples) FROM cpu_totals) AS share,
  1.0 * sum(instructions) / sum(cycles) AS ipc, -- this and the rates are NULL without hardware counters
  1.0 * sum(branch_misses) / sum(branches) AS branch_miss_rate,
  1.0 * sum(cache_misses) / sum(cache_references) AS cache_miss_rate
FROM cpu_totals JOIN stacks ON id = stack_id GROUP BY function;

CREATE VIEW mappings AS SELECT -- What the program itself mapped, by process, call stack and kind.
  p.pid,
  m.kind,                   -- anonymous, shared, file or brk
  m.live_bytes,             -- never unmapped
  m.resident_bytes,         -- at its process's latest row in `rss`; NULL if not measured
  m.peak_bytes, m.peak_resident_bytes, m.total_bytes, m.total_count,
  m.stack_id, k.function, k.file, k.line, k.callstack, m.process_id
FROM mapping_totals m JOIN processes p ON p.id = m.process_id JOIN stacks k ON k.id = m.stack_id;

CREATE VIEW rss AS SELECT -- Each process's resident memory over time, in at most 512 rows.
  r.time_ns, p.pid,
  r.rss_bytes,              -- the sum of the next six, which are NULL where it could not be split
  r.heap_bytes,             -- the resident part of live blocks
  r.slack_bytes,            -- the allocator's other resident memory: free blocks, padding and bookkeeping
  r.mapped_bytes,           -- the program's own mappings, but for unchanged pages of files
  r.static_bytes,           -- stacks and globals
  r.file_bytes,             -- code and other mapped files
  r.memprof_bytes,
  r.live_bytes,             -- live blocks, resident or not; in a forked child, with those it inherited
  r.peak_rss_bytes,         -- the kernel's high-water mark so far
  r.swap_bytes,
  r.allocated_bytes,        -- this and the next three are the allocator's figures; NULL without recent ones
  r.active_bytes, r.resident_bytes, r.retained_bytes, r.process_id
FROM rss_points r JOIN processes p ON p.id = r.process_id;

CREATE VIEW rss_timeline AS SELECT -- The resident memory of all running processes. Shared pages count in each.
  time_ns, sum(sum(change)) OVER (ORDER BY time_ns) AS rss_bytes
FROM (SELECT time_ns, rss_bytes - lag(rss_bytes, 1, 0) OVER (PARTITION BY process_id ORDER BY time_ns) AS change
        FROM rss_points
      UNION ALL SELECT end_ns + 1,
               -(SELECT rss_bytes FROM rss_points WHERE process_id = id ORDER BY time_ns DESC LIMIT 1)
        FROM processes WHERE end_ns < (SELECT duration_ns FROM capture_info))
WHERE change IS NOT NULL GROUP BY time_ns;

CREATE VIEW growth AS SELECT -- Sites whose live bytes keep rising, the worst first.
  p.pool,
  g.trend,                  -- steady (through most of the run) or recent (in its last third)
  g.growth_per_s_bytes,     -- for each second in which the program was not idle
  g.grown_bytes,            -- gained since since_ns, and not given back
  g.since_ns, s.live_bytes, s.live_count, s.stack_id, k.function, k.file, k.line, k.callstack, g.site_id, s.pool_id
FROM site_growth g JOIN site_totals s ON s.id = g.site_id JOIN pool_totals p ON p.id = s.pool_id
JOIN stacks k ON k.id = s.stack_id ORDER BY g.trend = 'recent', g.growth_per_s_bytes DESC, g.site_id;
