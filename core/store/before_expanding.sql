-- Makes way for expanded_views.sql, and supplies what that needs and format 2 lacks.
DROP VIEW allocations;
DROP VIEW live_allocations;
DROP VIEW zones;

-- Many rows share a site's callstack, which takes longer to put together than the rest of a row.
UPDATE stack_rows SET text = (SELECT callstack FROM stacks WHERE id = stack_rows.id)
WHERE id IN (SELECT stack_id FROM site_totals WHERE total_count > 10);

-- Putting a stack's text together is slow, and most rows share a few. The LIMIT and the CROSS JOIN make SQLite
-- keep those for the rest of a statement, once it has needed one.
CREATE VIEW account_callers AS SELECT -- Read it through the view `allocations`.
  a.id AS account_id, a.callers_id,
  coalesce((SELECT common.callers FROM capture_info CROSS JOIN (
              SELECT c.callers_id, c.callers FROM callers c WHERE c.callers_id IN (
                SELECT callers_id FROM account_rows WHERE total_count > 10 ORDER BY total_count DESC LIMIT 2000)
              LIMIT 2000) common
            WHERE common.callers_id = a.callers_id),
           (SELECT c.callers FROM callers c WHERE c.callers_id = a.callers_id)) AS callers
FROM account_rows a;
