-- As before_expanding.sql. The capture stays in format 2, where an attempt that was cut short left tables.
DROP TABLE IF EXISTS allocation_rows;
DROP TABLE IF EXISTS zone_rows;

CREATE VIEW account_rows AS SELECT * FROM accounts;
CREATE VIEW account_callers AS SELECT id AS account_id, NULL AS callers_id, NULL AS callers FROM accounts;
CREATE TABLE free_stacks (callers_id INTEGER PRIMARY KEY, stack_id INTEGER);
CREATE TABLE fibers (id INTEGER PRIMARY KEY, process_id INTEGER, name TEXT, shared INTEGER, depth INTEGER);
