-- For the sqlite3 shell, on an empty capture: prints the temporary views that show a capture's packed rows.
-- A file's own views see only its own tables, so those that read these are made again.
SELECT printf('CREATE TEMP VIEW IF NOT EXISTS %s AS SELECT * FROM packed_%s;', name, name)
FROM sqlite_schema WHERE name IN ('accounts', 'stack_nodes', 'code_addresses', 'symbols');
SELECT 'CREATE TEMP VIEW IF NOT EXISTS packed_refusal AS SELECT 0 AS source WHERE 0;';

SELECT 'CREATE TEMP VIEW IF NOT EXISTS' || substr(sql, length('CREATE VIEW ')) || ';' FROM sqlite_schema
WHERE type = 'view' AND sql REGEXP '(FROM|JOIN) (accounts|stack_nodes|code_addresses|symbols|site_callers|callers)\b';
