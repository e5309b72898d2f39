-- Makes way for expanded_views.sql, and supplies what that needs and format 2 lacks.
DROP VIEW allocations;
DROP VIEW live_allocations;
DROP VIEW zones;

-- Putting a stack's text together is slow, and most rows share a few. The LIMIT and the CROSS JOIN make SQLite
-- keep those for the rest of a statement, once it has needed one.
CREATE VIEW account_callers AS SELECT -- Read it through the view `allocations`.
  a.id AS account_id, a.callers_id,
  coalesce((SELECT common.callers FROM capture_info CROSS JOIN (
              SELECT c.callers_id, c.callers FROM callers c WHERE c.callers_id IN (
                SELECT callers_id FROM accounts WHERE total_count > 10 ORDER BY total_count DESC LIMIT 2000)
              LIMIT 2000) common
            WHERE common.callers_id = a.callers_id),
           (SELECT c.callers FROM callers c WHERE c.callers_id = a.callers_id)) AS callers
FROM accounts a;
