-- Replaces all that depends on names by what `named` has. What an account has counted does not depend on them.
UPDATE main.account_rows SET site_id = n.site_id, exact_stack_id = n.exact_stack_id, held_bytes = n.held_bytes,
  changed_ns = n.changed_ns, saved_at_peak = n.saved_at_peak, saved_at_pool_peak = n.saved_at_pool_peak
FROM named.account_rows n WHERE n.id = account_rows.id;

CREATE TEMP TABLE by_site AS SELECT * FROM main.account_rows;
CREATE INDEX temp.accounts_by_site ON by_site (site_id);
UPDATE named.site_totals SET (live_bytes, live_count, unfreed_bytes, unfreed_count, total_bytes, total_count,
  temporary_count, realloc_count, realloc_bytes, lost_bytes, lost_count, indirect_bytes, indirect_count,
  contained_bytes, contained_count, reachable_bytes, reachable_count) = (
  SELECT sum(live_bytes), sum(live_count), sum(unfreed_bytes), sum(unfreed_count), sum(total_bytes),
    sum(total_count), sum(temporary_count), sum(realloc_count), sum(realloc_bytes), sum(lost_bytes),
    sum(lost_count), sum(indirect_bytes), sum(indirect_count), sum(contained_bytes), sum(contained_count),
    sum(reachable_bytes), sum(reachable_count)
  FROM by_site WHERE site_id = site_totals.id);

CREATE INDEX named.sites_by_pool ON site_totals (pool_id);
UPDATE named.pool_totals SET (live_bytes, live_count, unfreed_bytes, unfreed_count, total_bytes, total_count) =
  (
  SELECT sum(live_bytes), sum(live_count), sum(unfreed_bytes), sum(unfreed_count), sum(total_bytes),
    sum(total_count)
  FROM named.site_totals WHERE pool_id = pool_totals.id);

INSERT OR IGNORE INTO main.symbol_files SELECT * FROM named.symbol_files;
DELETE FROM main.code_address_rows;
INSERT INTO main.code_address_rows SELECT * FROM named.code_address_rows;
DELETE FROM main.names;
INSERT INTO main.names SELECT * FROM named.names;
DELETE FROM main.symbol_rows;
INSERT INTO main.symbol_rows SELECT * FROM named.symbol_rows;
DELETE FROM main.location_rows;
INSERT INTO main.location_rows SELECT * FROM named.location_rows;
DELETE FROM main.stack_rows;
INSERT INTO main.stack_rows SELECT * FROM named.stack_rows;
DELETE FROM main.site_totals;
INSERT INTO main.site_totals SELECT * FROM named.site_totals;
DELETE FROM main.pool_totals;
INSERT INTO main.pool_totals SELECT * FROM named.pool_totals;
DELETE FROM main.peak_moments;
INSERT INTO main.peak_moments SELECT * FROM named.peak_moments;
DELETE FROM main.pool_intervals;
INSERT INTO main.pool_intervals SELECT * FROM named.pool_intervals;
DELETE FROM main.size_buckets;
INSERT INTO main.size_buckets SELECT * FROM named.size_buckets;
DELETE FROM main.site_growth;
INSERT INTO main.site_growth SELECT * FROM named.site_growth;

UPDATE main.free_stacks SET stack_id = n.stack_id FROM named.free_stacks n WHERE n.callers_id = free_stacks.callers_id;
UPDATE main.problem_counts SET stack_id = n.stack_id
FROM named.free_stacks n WHERE n.callers_id = problem_counts.callers_id;
UPDATE main.mapping_totals SET stack_id = n.stack_id
FROM named.free_stacks n WHERE n.callers_id = ifnull(mapping_totals.callers_id, 0);

CREATE TEMP TABLE sampled_stacks AS SELECT o.stack_id AS old_id, n.stack_id AS new_id
FROM main.cpu_totals o JOIN named.cpu_totals n ON n.callers_id IS o.callers_id;
UPDATE main.cpu_ticks SET stack_id = new_id FROM sampled_stacks WHERE old_id = stack_id;
-- In two steps, since the id is a key.
UPDATE main.cpu_totals SET stack_id = -new_id FROM sampled_stacks WHERE old_id = stack_id;
UPDATE main.cpu_totals SET stack_id = -stack_id;

-- Here each row's detail is a rule that still matches nothing.
DELETE FROM main.problem_counts WHERE kind = 'unused_rule'
  AND NOT EXISTS (SELECT 1 FROM named.problem_counts n WHERE instr(problem_counts.detail, ' ' || n.detail || ' '));
