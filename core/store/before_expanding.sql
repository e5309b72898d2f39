-- Makes way for expanded_views.sql, and supplies what that needs and format 2 lacks.
DROP VIEW allocations;
DROP VIEW live_allocations;
DROP VIEW zones;

CREATE VIEW account_callers AS SELECT -- Read it through the view `allocations`.
  a.id AS account_id, a.callers_id, (SELECT c.callers FROM callers c WHERE c.callers_id = a.callers_id) AS callers
FROM accounts a;
