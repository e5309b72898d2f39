-- For the sqlite3 shell: makes the file that every capture starts as. format.h names these numbers.
.output /dev/null
PRAGMA synchronous = OFF;
PRAGMA page_size = 8192;
PRAGMA application_id = 0x6d707266;
PRAGMA user_version = 2;
.read tables.sql
.read views.sql
INSERT INTO capture_info (state) VALUES ('running');
PRAGMA journal_mode = WAL;
